"""A Tk window that shows one picture after another."""

from PIL import Image

from straighten.errors import PhotoError


class Window:
    def __init__(self) -> None:
        try:
            import tkinter
        except ImportError as missing:
            raise PhotoError(
                "--live needs Python's Tk: install python3-tk (Debian) or python-tk (Homebrew)"
            ) from missing
        try:
            self._root = tkinter.Tk()
        except tkinter.TclError as failure:
            raise PhotoError(f"--live needs a display to show its window ({failure})") from failure
        self.is_open = True
        self._root.withdraw()
        self._root.title("straighten: as it comes, and levelled (q or Esc to quit)")
        self._root.resizable(False, False)
        self._root.protocol("WM_DELETE_WINDOW", self._dismiss)
        for key in ("q", "Q", "<Escape>"):
            self._root.bind(key, lambda _: self._dismiss())
        self._label = tkinter.Label(self._root, borderwidth=0)
        self._label.pack()
        self._size = (0, 0)

    def _dismiss(self) -> None:
        self.is_open = False

    def show(self, image: Image.Image) -> None:
        """Also takes in the keys that were pressed."""
        if image.size != self._size:
            from PIL import ImageTk

            self._photo = ImageTk.PhotoImage("RGB", image.size, master=self._root)
            self._size = image.size
            self._label.configure(image=self._photo)
            self._root.deiconify()
        self._photo.paste(image)
        self._root.update()

    def close(self) -> None:
        self._root.destroy()
