"""A list of paths, as `find`, PowerShell and editors write it."""

import codecs
import os
import re
import sys


def paths_in(data: bytes) -> list[str]:
    """Raises `ValueError`, naming the cause, for anything that might name the wrong files."""
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        raise ValueError("the list is in UTF-32; save it as UTF-8")
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16") if is_wide else data.decode("utf-8-sig", "surrogateescape")
    except UnicodeDecodeError as mistake:
        raise ValueError(f"the list is not whole UTF-16 ({mistake.reason})") from None
    # Read as NUL-separated, each letter of it would be a path, and its dots the current folder.
    if re.search(r"(^|\0)[^\0]\0[^\0]\0|\0\.\0", text):
        raise ValueError("the list looks like UTF-16 without a byte order mark; save it as UTF-8")
    names = text.split("\0") if "\0" in text else re.split(r"\r\n?|\n", text)
    for number, name in enumerate(names, 1):
        # On Linux, a file's real name may be any bytes.
        is_garbled = re.search("[\udc80-\udcff]", name)
        if is_garbled and not (sys.platform == "linux" and os.path.lexists(name)):
            raise ValueError(
                f"path {number} in the list is not UTF-8; save the list as UTF-8"
                " (in cmd.exe, run `chcp 65001` first)"
            )
    return [name for name in names if name.strip()]
