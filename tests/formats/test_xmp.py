from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from straighten.formats.metadata.changes import Change, updated_xmp
from straighten.formats.metadata.xmp import NAMESPACES, BadXmp, Xmp
from straighten.geometry import Correction
from tests.formats.judging import xmp_with

TIFF = NAMESPACES["tiff"]


def declared(*prefixes):
    return " ".join(f'xmlns:{prefix}="{NAMESPACES[prefix]}"' for prefix in prefixes)


def after(packet, correction, size=(300, 200)):
    return Xmp(updated_xmp(packet, Change(correction, 1, correction.warp(size, 1, upright=True))))


def numbers(xmp, *names):
    return [float(node.value) for name in names for node in xmp.find(name)]


def faces(*centres):
    items = "".join(
        f'<rdf:li><rdf:Description mwg-rs:Name="{name}"><mwg-rs:Area stArea:x="{x}" '
        f'stArea:y="{y}" stArea:w="0.02" stArea:h="0.06"/></rdf:Description></rdf:li>'
        for name, x, y in centres
    )
    return xmp_with(
        declared("mwg-rs", "stArea", "stDim"),
        '<mwg-rs:Regions rdf:parseType="Resource">'
        '<mwg-rs:AppliedToDimensions stDim:w="300" stDim:h="200"/>'
        f"<mwg-rs:RegionList><rdf:Bag>{items}</rdf:Bag></mwg-rs:RegionList></mwg-rs:Regions>",
    )


@pytest.mark.parametrize(
    "packet",
    [
        xmp_with(f"xmlns:t='{TIFF}' t:Orientation = '1' t:Make='a &amp; b&#xA;>'"),
        xmp_with(f'xmlns:t="{TIFF}"', "<!-- note --><t:Orientation>1</t:Orientation>") + b"\0\0",
        xmp_with("", f'<Orientation xmlns="{TIFF}">1</Orientation><x>caf~\1</x>').replace(
            b"~", b"\xe9"
        ),
    ],
)
def test_setting_a_property_changes_only_its_value(packet):
    xmp = Xmp(packet)
    assert xmp.get("tiff:Orientation") == "1"
    xmp.set("tiff:Orientation", 6)
    assert bytes(xmp) == packet.replace(b"'1'", b"'6'").replace(b">1<", b">6<")


def test_a_prefix_that_means_something_else_is_left_alone():
    xmp = Xmp(xmp_with('xmlns:tiff="urn:other" tiff:Orientation="up"'))
    xmp.set("tiff:Orientation", 6)
    attributes = ElementTree.fromstring(bytes(xmp))[0][0].attrib
    assert attributes["{urn:other}Orientation"] == "up"
    assert attributes[f"{{{TIFF}}}Orientation"] == "6"


def test_entities_are_refused():
    with pytest.raises(BadXmp):
        Xmp(b'<!DOCTYPE x [<!ENTITY a "aaaa">]>' + xmp_with("", "<x>&a;</x>"))


@given(st.text(st.characters(exclude_categories=["Cc", "Cs", "Cn"]) | st.sampled_from("\n<&'\"")))
def test_any_text_stays_text(text):
    xmp = Xmp()
    xmp.set("tiff:Make", text)
    assert ElementTree.fromstring(bytes(xmp))[0][0].attrib[f"{{{TIFF}}}Make"] == text


def test_faces_follow_a_quarter_turn():
    xmp = after(faces(("Ann", 0.25, 0.4)), Correction(90))
    assert numbers(xmp, *(f"stArea:{n}" for n in "xywh")) == pytest.approx([0.4, 0.75, 0.06, 0.02])
    assert numbers(xmp, "stDim:w", "stDim:h") == [200, 300]


def test_a_face_rises_with_a_tilt_and_one_that_is_cropped_away_goes():
    xmp = after(faces(("Ann", 0.7, 0.5), ("Bob", 0.02, 0.04)), Correction(tilt=10))
    assert [node.value for node in xmp.find("mwg-rs:Name")] == ["Ann"]
    x, y, width, height = numbers(xmp, "stArea:x", "stArea:y", "stDim:w", "stDim:h")
    assert ((x - 0.5) * width, (y - 0.5) * height) == pytest.approx((59.09, -10.42), abs=0.01)


def test_microsoft_and_iptc_regions_follow():
    boundary = " ".join(
        f'Iptc4xmpExt:rb{name}="{value}"'
        for name, value in {"Unit": "pixel", "X": 30, "Y": 40, "W": 60, "H": 20}.items()
    )
    packet = xmp_with(
        declared("MPReg", "Iptc4xmpExt"),
        "<MPReg:Rectangle>0.1, 0.2, 0.2, 0.1</MPReg:Rectangle>"
        f"<Iptc4xmpExt:RegionBoundary {boundary}/>",
    )
    xmp = after(packet, Correction(90))
    assert xmp.get("MPReg:Rectangle") == "0.200000, 0.700000, 0.100000, 0.200000"
    assert numbers(xmp, *(f"Iptc4xmpExt:rb{n}" for n in "XYWH")) == [40, 210, 20, 60]


CROP = {"Left": 0.1, "Top": 0.2, "Right": 0.7, "Bottom": 0.9, "Angle": 3}
CROP_NAMES = [f"crs:Crop{name}" for name in CROP]
CROPPED = declared("crs") + "".join(f' crs:Crop{name}="{value}"' for name, value in CROP.items())


def test_a_pending_crop_follows_quarter_turns():
    packet = xmp_with(CROPPED + ' crs:HasCrop="True"')
    twice = after(bytes(after(packet, Correction(90))), Correction(90), (200, 300))
    assert numbers(twice, *CROP_NAMES) == pytest.approx([0.3, 0.1, 0.9, 0.8, 3], abs=1e-5)


def test_a_tilt_replaces_a_pending_crop_but_not_the_record_of_an_applied_one():
    xmp = after(xmp_with(CROPPED + ' crs:HasCrop="True"'), Correction(tilt=3))
    assert (xmp.get("crs:HasCrop"), numbers(xmp, *CROP_NAMES)) == ("False", [0, 0, 1, 1, 0])
    applied = xmp_with(CROPPED + ' crs:HasCrop="True" crs:AlreadyApplied="True"')
    assert bytes(after(applied, Correction(tilt=3))) == applied


@given(st.integers(0, 600), st.integers(0, 9), st.text("<>/=\"' &;:ax1.-", max_size=5))
def test_a_mangled_packet_is_updated_or_passed_on(start, length, junk):
    whole = faces(("Ann", 0.7, 0.5))
    packet = whole[:start] + junk.encode() + whole[start + length :]
    correction = Correction(tilt=5, write_angle=True)
    result = updated_xmp(packet, Change(correction, 1, correction.warp((30, 20), 1, upright=True)))
    assert result == packet or Xmp(result).get("straighten:Angle") == "5.00"
