"""Read and set XMP properties, leaving every other byte of the packet as it is."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from straighten.errors import PhotoError

# Properties are named by these prefixes, whichever ones a packet uses.
NAMESPACES = {
    "acdsee-stArea": "http://ns.acdsee.com/sType/Area#",
    "acdsee-stDim": "http://ns.acdsee.com/sType/Dimensions#",
    "aux": "http://ns.adobe.com/exif/1.0/aux/",
    "Container": "http://ns.google.com/photos/1.0/container/",
    "crs": "http://ns.adobe.com/camera-raw-settings/1.0/",
    "darktable": "http://darktable.sf.net/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "GCamera": "http://ns.google.com/photos/1.0/camera/",
    "GDepth": "http://ns.google.com/photos/1.0/depthmap/",
    "GImage": "http://ns.google.com/photos/1.0/image/",
    "GPano": "http://ns.google.com/photos/1.0/panorama/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "Item": "http://ns.google.com/photos/1.0/container/item/",
    "MPReg": "http://ns.microsoft.com/photo/1.2/t/Region#",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "stArea": "http://ns.adobe.com/xmp/sType/Area#",
    "stDim": "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
    "stEvt": "http://ns.adobe.com/xap/1.0/sType/ResourceEvent#",
    "straighten": "urn:photo-straighten:1.0/",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpGImg": "http://ns.adobe.com/xap/1.0/g/img/",
}
EMPTY = (
    '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>\n'
    '<x:xmpmeta xmlns:x="adobe:ns:meta/">\n'
    f' <rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}">\n'
    '  <rdf:Description rdf:about=""/>\n'
    ' </rdf:RDF>\n</x:xmpmeta>\n<?xpacket end="w"?>'
).encode()

_PREFIXES = {uri: prefix for prefix, uri in NAMESPACES.items()}
_ATTRIBUTE = re.compile(rb"""\s+([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")
_TAG = re.compile(rb"<([^\s/>]+)(?:%s)*(?P<close>\s*/?>)" % _ATTRIBUTE.pattern)
# The parser sees plain ASCII of the same length, so that stray bytes in a caption cannot stop it.
_MASK = bytes(c if 32 <= c < 127 or c in b"\t\n\r" else ord("_") for c in range(256))
_MAX_DEPTH = 100


class BadXmp(PhotoError):
    """The packet is not XMP that can be edited safely."""


@dataclass(eq=False)
class Node:
    """An element or an attribute: XMP writes the same property in either form."""

    name: str
    parent: Node | None
    start: int
    end: int = 0
    value: str = ""
    children: list[Node] = field(default_factory=list)
    # What goes before and after the value when the node is written anew.
    frame: tuple[bytes, bytes] = (b"", b"")
    scope: dict[str, str] = field(default_factory=dict)  # The prefixes in force, and their URIs.

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()

    def fields(self) -> dict[str, Node]:
        """The members of a structure, with or without an rdf:Description around them."""
        members = {child.name: child for child in self.children}
        inner = members.pop("rdf:Description", None)
        return members | inner.fields() if inner else members


class Xmp:
    """`get`, `set` and `remove` work on top-level properties, named as in `tiff:Orientation`."""

    def __init__(self, packet: bytes = EMPTY) -> None:
        self._load(packet)

    def __bytes__(self) -> bytes:
        pieces, done = [], 0
        for node in sorted(self._edits, key=lambda node: node.start):
            if node.start >= done:
                pieces += [self._packet[done : node.start], self._edits[node]]
                done = node.end
        return b"".join([*pieces, self._packet[done:]])

    def get(self, name: str) -> str | None:
        return next((node.value for node in self._properties(name)), None)

    def set(self, name: str, value: object) -> None:
        """Adding a property invalidates the nodes that `find` gave out."""
        if not self.update(name, value):
            self._add(name, value)

    def update(self, name: str, value: object) -> bool:
        """Set a property only if it is there already."""
        nodes = self._properties(name)
        for node in nodes:
            self.set_node(node, value)
        return bool(nodes)

    def remove(self, name: str) -> None:
        for node in self._properties(name):
            self.remove_node(node)

    def find(self, name: str) -> list[Node]:
        """The nodes of a name at any depth, in the packet's order."""
        return [node for node in self._rdf.walk() if node.name == name]

    def set_node(self, node: Node, value: object) -> None:
        if node.value != str(value):
            node.value = str(value)
            self._edits[node] = _escaped(value).join(node.frame)

    def remove_node(self, node: Node) -> None:
        if node.parent and node in node.parent.children:
            node.parent.children.remove(node)
            self._edits[node] = b""

    def _load(self, packet: bytes) -> None:
        rdf = next((node for node in _parse(packet).walk() if node.name == "rdf:RDF"), None)
        if not rdf:
            raise BadXmp("the XMP has no RDF in it")
        self._packet, self._rdf = packet, rdf
        self._edits: dict[Node, bytes] = {}

    def _descriptions(self) -> list[Node]:
        return [node for node in self._rdf.children if node.name == "rdf:Description"]

    def _properties(self, name: str) -> list[Node]:
        return [node for top in self._descriptions() for node in top.children if node.name == name]

    def _add(self, name: str, value: object) -> None:
        if not self._descriptions():
            description = f'<rdf:Description xmlns:rdf="{NAMESPACES["rdf"]}" rdf:about=""/>'
            self._edits[self._rdf] = description.encode().join(self._rdf.frame)
            self._load(bytes(self))
        prefix, local = name.split(":")
        uri = NAMESPACES[prefix]
        tops = self._descriptions()
        top = next((node for node in tops if uri in node.scope.values()), tops[0])
        prefix = next((key for key, bound in top.scope.items() if key and bound == uri), prefix)
        while top.scope.get(prefix, uri) != uri:
            prefix += "_"
        declaration = "" if prefix in top.scope else f'\n   xmlns:{prefix}="{uri}"'
        end = top.start + len(top.frame[0]) - 1
        added = f'{declaration}\n   {prefix}:{local}="'.encode() + _escaped(value) + b'"'
        self._edits[Node(name, top, end, end)] = added
        self._load(bytes(self))


def _escaped(value: object) -> bytes:
    text = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", "\ufffd", html.escape(str(value)))
    return re.sub(r"[\t\n\r]", lambda match: f"&#{ord(match[0])};", text).encode(errors="replace")


def _text(raw: bytes) -> str:
    return html.unescape(raw.decode(errors="replace"))


def _name(written: bytes, scope: dict[str, str]) -> str:
    prefix, _, local = _text(written).rpartition(":")
    uri = scope.get(prefix) or NAMESPACES.get(prefix, "")
    return f"{_PREFIXES.get(uri, uri)}:{local}"


def _parse(packet: bytes) -> Node:
    skipped = max(packet.find(b"<"), 0)
    parser = expat.ParserCreate("us-ascii")
    document = Node("", None, 0)
    open_nodes = [(document, 0)]

    def start(*_: object) -> None:
        tag = _TAG.match(packet, skipped + parser.CurrentByteIndex)
        if not tag or len(open_nodes) > _MAX_DEPTH:
            raise BadXmp("the XMP is malformed")
        parent = open_nodes[-1][0]
        attributes = list(_ATTRIBUTE.finditer(packet, tag.end(1), tag.start("close")))
        declared = [a for a in attributes if a[1].partition(b":")[0] == b"xmlns"]
        scope = parent.scope | {_text(a[1][6:]): _text(a[2][1:-1]) for a in declared}
        frame = packet[tag.start() : tag.start("close")] + b">", b"</" + tag[1] + b">"
        node = Node(_name(tag[1], scope), parent, tag.start(), frame=frame, scope=scope)
        node.end = tag.end() if b"/" in tag["close"] else 0
        for found in attributes:
            frame = packet[found.start() : found.start(2) + 1], found[2][-1:]
            value = _text(found[2][1:-1])
            node.children.append(
                Node(_name(found[1], scope), node, *found.span(), value, [], frame)
            )
        parent.children.append(node)
        open_nodes.append((node, tag.end()))

    def end(_: str) -> None:
        node, content = open_nodes.pop()
        if not node.end:
            closing = skipped + parser.CurrentByteIndex
            node.end = packet.index(b">", closing) + 1
            if packet.find(b"<", content, closing) < 0:
                node.value = _text(packet[content:closing]).strip()

    def refuse_doctype(*_: object) -> None:
        raise BadXmp("the XMP declares a document type, which XMP does not allow")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.StartDoctypeDeclHandler = refuse_doctype
    try:
        parser.Parse(packet[skipped:].translate(_MASK), True)
    except expat.ExpatError as error:
        # Junk after the root element is common, and harmless.
        if len(open_nodes) > 1 or not document.children:
            raise BadXmp(f"the XMP is malformed ({error})") from error
    return document
