import hashlib
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms, JpegImagePlugin

from straighten.errors import CannotTilt, PhotoError, Skip
from straighten.formats import open_photo
from straighten.formats.metadata.exif import EXIF_IFD, LONG, TagEditor
from straighten.formats.metadata.xmp import NAMESPACES, Xmp
from straighten.geometry import Region
from tests.formats.judging import (
    corrected,
    distance_from_rotated,
    exif_with,
    exifread_tags,
    opened,
    photo,
    saved,
    shown,
    xmp_with,
)
from tests.samples import difference, sample


def jpeg(image=None, **options):
    return saved(image or photo(), "JPEG", **{"quality": 92, **options})


def segment(marker, payload):
    return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload


def with_segments(data, *segments):
    return data[:2] + b"".join(segments) + data[2:]


def scans(data):
    return data[data.rindex(b"\xff\xda") :]


def with_thumbnail(thumbnail, **tags):
    block = TagEditor(exif_with(**tags)[6:])
    block.set_numbers((1,), 0x0202, [len(thumbnail)], LONG)
    block.set_numbers((1,), 0x0201, [0], LONG)
    block.set_numbers((1,), 0x0201, [block.append(thumbnail)], LONG)
    return b"Exif\0\0" + block.data


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_quarter_turn_changes_one_byte(orientation):
    data = jpeg(exif=exif_with(Orientation=orientation))
    assert difference(open_photo(data).preview(500), shown(data)) == 0
    for turn in (90, 180, -90):
        result = corrected(data, turn)
        assert difference(shown(result), shown(data).rotate(turn, expand=True)) == 0
        assert sum(a != b for a, b in zip(data, result, strict=True)) == 1


@pytest.mark.parametrize("bake", [False, True])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tilt_rotates_what_is_displayed(orientation, bake):
    data = jpeg(exif=exif_with(Orientation=orientation))
    result = corrected(data, 90, 7, bake=bake)
    assert distance_from_rotated(shown(result), shown(data), 97) < 3
    assert not bake or exifread_tags(result)["Image Orientation"].values == [1]


def test_a_file_without_exif_gets_some():
    result = corrected(jpeg(), -90)
    assert exifread_tags(result)["Image Orientation"].values == [6]
    assert scans(result) == scans(jpeg())


def test_nothing_to_do_changes_nothing():
    assert corrected(jpeg(), bake=True) == jpeg()


def test_baking_a_turn_of_whole_blocks_loses_next_to_nothing():
    data = jpeg(sample("astronaut"), quality=75, exif=exif_with(Orientation=6))
    assert difference(opened(corrected(data, bake=True)), shown(data)) < 0.7


def test_a_region_is_cut_out():
    result = corrected(jpeg(), region=Region(0.25, 0.5, 0.5, 0.4))
    assert difference(opened(result), photo().crop((0, 24, 90, 96))) < 3


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("RGB", {"subsampling": 0, "quality": 97}),
        ("RGB", {"subsampling": 1, "progressive": True}),
        ("RGB", {"subsampling": 2, "quality": 80, "restart_marker_rows": 1}),
        ("RGB", {"keep_rgb": True}),
        ("L", {}),
        ("CMYK", {}),
    ],
)
def test_a_tilt_keeps_the_coding(mode, options):
    data = jpeg(photo().convert(mode), **options)
    old, new = opened(data), opened(corrected(data, tilt=-4))
    assert (new.mode, new.quantization, new.info) == (mode, old.quantization, old.info)
    assert JpegImagePlugin.get_sampling(new) == JpegImagePlugin.get_sampling(old)
    assert distance_from_rotated(new, old, -4) < 4


def test_ycck_stays_ycck():
    data = bytearray(jpeg(photo().convert("CMYK")))
    data[data.index(b"Adobe") + 11] = 2
    new = opened(corrected(bytes(data), tilt=4))
    assert new.info["adobe_transform"] == 2
    assert distance_from_rotated(new, opened(data), 4) < 4


def test_progressive_noise_of_the_best_quality_can_be_written(capfd, monkeypatch):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (300, 300, 3), np.uint8))
    with monkeypatch.context() as patch:
        patch.setattr("PIL.ImageFile.MAXBLOCK", 10**6)
        data = jpeg(noise, quality=100, subsampling=0, progressive=True)
    assert difference(opened(corrected(data, 90, bake=True)), noise.rotate(90)) < 2
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_new_corners_are_black(mode):
    result = opened(corrected(jpeg(photo().convert(mode)), tilt=20, crop="none"))
    assert max(result.convert("RGB").getpixel((1, 1))) < 6


def test_a_tilt_keeps_every_segment_and_the_trailer():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    extra = segment(0xED, b"Photoshop 3.0\08BIM caption"), segment(0xE7, b"private")
    data = with_segments(jpeg(icc_profile=profile, comment="hi", dpi=(300, 300)), *extra) + b"video"
    result = corrected(data, tilt=3)
    assert opened(result).applist == opened(data).applist
    assert result.endswith(b"\xff\xd9video")


def test_the_angle_and_orientation_are_in_exif_and_xmp():
    packet = xmp_with(f'xmlns:tiff="{NAMESPACES["tiff"]}" tiff:Orientation="1"')
    result = corrected(jpeg(xmp=packet), 90, 2.4, write_angle=True)
    assert str(exifread_tags(result)["EXIF UserComment"]) == "straighten angle=92.40"
    xmp = Xmp(opened(result).info["xmp"])
    assert (xmp.get("tiff:Orientation"), xmp.get("straighten:Angle")) == ("8", "92.40")


def test_no_preview_shows_the_old_picture():
    small = jpeg(photo().reduce(2))
    header = struct.pack(">6I2H", 1, 90, 60, 272, 272 * 60, len(small), 24, 1)
    resource = b"8BIM\x04\x0c\0\0" + struct.pack(">I", 28 + len(small)) + header + small
    data = with_segments(
        jpeg(exif=with_thumbnail(small, MakerNote=b"Acme" + small)),
        segment(0xE0, b"JFXX\0\x10" + small),
        segment(0xED, b"Photoshop 3.0\0" + resource[:1000]),
        segment(0xED, b"Photoshop 3.0\0" + resource[1000:]),
    )
    result = corrected(data, tilt=20)
    assert small[-200:] not in result
    image = opened(result)
    photoshop = b"".join(body[14:] for name, body in image.applist if name == "APP13")
    previews = [
        exifread_tags(result)["JPEGThumbnail"],
        image.getexif().get_ifd(EXIF_IFD)[0x927C][4:],
        image.applist[0][1][6:],
        photoshop[40:],
    ]
    for preview in map(opened, previews):
        assert difference(preview, image.resize(preview.size)) < 5
    assert struct.unpack_from(">II", photoshop, 16) == opened(previews[3]).size


def full(block):
    return with_segments(jpeg(), segment(0xE1, bytes(block).ljust(65533, b"\0")))


def test_a_full_exif_segment_is_patched_and_the_angle_goes_to_xmp():
    result = corrected(full(exif_with(Orientation=1)), 90, write_angle=True)
    assert exifread_tags(result)["Image Orientation"].values == [8]
    assert Xmp(opened(result).info["xmp"]).get("straighten:Angle") == "90.00"
    assert scans(result) == scans(jpeg())


def test_a_full_exif_segment_still_gets_a_new_thumbnail():
    data = full(with_thumbnail(jpeg(photo().reduce(2), quality=60), Orientation=1))
    result = corrected(data, tilt=20)
    thumbnail = opened(exifread_tags(result)["JPEGThumbnail"])
    assert difference(thumbnail, opened(result).resize(thumbnail.size)) < 8


def test_with_no_room_for_the_tag_the_pixels_turn():
    result = corrected(full(exif_with(Make="Acme")), 90)
    assert difference(shown(result), photo().rotate(90, expand=True)) < 4


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "block", [b"", b"garbage!", b"II*\0\xff\xff\0\0", b"MM\0*\0\0\0\x08\0\x09"]
)
def test_malformed_exif_does_not_stop_a_turn(block):
    result = corrected(with_segments(jpeg(), segment(0xE1, b"Exif\0\0" + block)), -90)
    assert exifread_tags(result)["Image Orientation"].values == [6]


@pytest.mark.parametrize("progressive", [False, True])
def test_quirks_that_viewers_accept_are_accepted(progressive):
    data = jpeg(progressive=progressive)
    padded = data.replace(b"\xff\xdb", b"\0\0\xff\xff\xff\xdb", 1)
    for quirky in (padded, data[:-2], data[:-2] + bytes(100), data + b"junk\xff\xd8"):
        assert difference(open_photo(quirky).preview(500), opened(data)) == 0
        assert distance_from_rotated(opened(corrected(quirky, tilt=5)), opened(data), 5) < 3


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_truncated_file_is_an_error(options):
    data = jpeg(exif=with_thumbnail(jpeg(photo().reduce(4))), **options)
    for length in (*range(3, len(data) - 40, 311), len(data) - 40, data.rindex(b"\xff\xda")):
        with pytest.raises(PhotoError, match="truncated"):
            open_photo(data[:length]).preview(20)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_download_that_ends_in_zeros_is_an_error(options):
    data = jpeg(quality=100, **options)
    with pytest.raises(PhotoError, match="truncated"):
        open_photo(data[: len(data) * 9 // 10].ljust(2 * len(data), b"\0")).preview(20)


def resized_header(width, height):
    data = bytearray(jpeg(photo().convert("L")))
    struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, height, width)
    return bytes(data)


@pytest.mark.filterwarnings("error")
def test_200_megapixels_are_read_and_600_are_refused():
    pillows_limit = Image.MAX_IMAGE_PIXELS
    data = saved(Image.new("L", (16320, 12240)), "JPEG")
    assert open_photo(data).preview(800).size == (800, 600)
    assert pillows_limit == Image.MAX_IMAGE_PIXELS
    with pytest.raises(PhotoError, match="limit"):
        open_photo(resized_header(30000, 20000))
    with pytest.raises(PhotoError, match="more than its bytes"):
        open_photo(resized_header(22000, 22000))
    with pytest.raises(PhotoError, match="more pixels than its bytes"):
        open_photo(resized_header(6000, 4000)).preview(100)


@pytest.mark.parametrize("share", [0.3, 0.6, 0.8, 0.97])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_that_was_cut_short_and_closed_is_reported(share, options):
    whole = saved(photo().resize((1200, 800)), "JPEG", quality=90, **options)
    closed = whole[: int(share * len(whole))] + b"\xff\xd9"
    assert open_photo(whole).preview(100).size == (100, 67)
    with pytest.raises(PhotoError, match="truncated"):
        open_photo(closed).preview(100)
    with pytest.raises(PhotoError, match="truncated"):
        corrected(closed, 0, 3)
    assert corrected(closed, 90).endswith(closed[-1000:])


def test_a_360_degree_panorama_is_skipped():
    packet = xmp_with(f'xmlns:p="{NAMESPACES["GPano"]}" p:ProjectionType="equirectangular"')
    with pytest.raises(Skip, match="panorama"):
        open_photo(jpeg(xmp=packet))


def test_a_depth_map_allows_a_turn_but_no_tilt():
    data = jpeg(xmp=xmp_with(f'xmlns:GDepth="{NAMESPACES["GDepth"]}" GDepth:Data="AAAA"'))
    with pytest.raises(CannotTilt, match="depth map"):
        open_photo(data).check_tilt()
    assert shown(corrected(data, 90)).size == (120, 180)


def multi_picture(second, **options):
    return saved(photo(), "MPO", save_all=True, append_images=[second], quality=92, **options)


def test_a_second_picture_follows_at_its_own_size():
    small = photo().reduce(2).convert("L")
    result = opened(corrected(multi_picture(small), tilt=8, write_angle=True))
    size = result.size
    result.seek(1)
    assert result.mode == "L"
    assert np.allclose(result.size, np.divide(size, 2), atol=0.5)
    assert distance_from_rotated(result, small, 8) < 4


def test_a_second_picture_is_still_found_after_the_header_grows():
    small = photo().reduce(2)
    result = opened(corrected(multi_picture(small), 90, write_angle=True))
    result.seek(1)
    assert difference(result, small) < 4


def test_a_large_preview_is_drawn_afresh_in_its_old_room():
    data = bytearray(multi_picture(Image.effect_noise((90, 90), 60)))
    old = opened(data).mpinfo[0xB002][1]
    entry = data.index(struct.pack("<II", old["Size"], old["DataOffset"])) - 4
    struct.pack_into("<I", data, entry, 0x010001)
    result = opened(corrected(bytes(data), tilt=8))
    picture = result.copy()
    assert result.mpinfo[0xB002][1]["Size"] == old["Size"]
    result.seek(1)
    assert difference(result, picture.resize(result.size)) < 5


def test_a_cut_off_second_picture_stops_a_tilt_but_an_absent_one_does_not():
    data = multi_picture(photo())
    with pytest.raises(CannotTilt):
        open_photo(data[:-500]).check_tilt()
    alone = data[: data.index(b"\xff\xd9\xff\xd8") + 2]
    assert distance_from_rotated(opened(corrected(alone, tilt=5)), photo(), 5) < 4


def test_a_gain_map_and_a_video_stay_where_the_container_says():
    gain, video = jpeg(photo().reduce(2).convert("L")), b"\0\0\0\x18ftypmp42" + bytes(50)
    items = "".join(
        f'<rdf:li><Container:Item Item:Mime="{mime}" Item:Length="{length}"/></rdf:li>'
        for mime, length in [("image/jpeg", 0), ("image/jpeg", len(gain)), ("video/mp4", 62)]
    )
    packet = xmp_with(
        " ".join(f'xmlns:{prefix}="{NAMESPACES[prefix]}"' for prefix in ("Container", "Item")),
        f"<Container:Directory><rdf:Seq>{items}</rdf:Seq></Container:Directory>",
    )
    result = corrected(jpeg(xmp=packet) + gain + video, tilt=-9)
    _, length, video_length = (int(node.value) for node in Xmp(result).find("Item:Length"))
    assert result[-video_length:] == video
    new_gain = opened(result[-video_length - length :])
    assert distance_from_rotated(new_gain, opened(gain), -9) < 4


@pytest.mark.parametrize("tilt", [0, 15])
def test_a_maker_note_still_reaches_its_preview_behind_the_picture(tilt):
    def made(offset):
        note = b"Acme" + struct.pack(">I", offset)
        return jpeg(sample("astronaut"), quality=98, exif=exif_with(MakerNote=note))

    header = made(0).index(b"Exif") + 6
    data = made(len(made(0)) - header) + jpeg(sample("astronaut").reduce(4))
    result = corrected(data, 90, tilt)
    (offset,) = struct.unpack_from(">I", result, result.index(b"Acme") + 4)
    preview = opened(result[header + offset :])
    assert difference(preview, opened(result).resize(preview.size)) < 6


def test_faces_in_extended_xmp_follow():
    names = " ".join(f'xmlns:{prefix}="{NAMESPACES[prefix]}"' for prefix in ("mwg-rs", "stArea"))
    extended = xmp_with(names, '<mwg-rs:Area stArea:x="0.25" stArea:y="0.4"/>')
    prefix, guid = b"http://ns.adobe.com/xmp/extension/\0", "A" * 32
    part = prefix + guid.encode() + struct.pack(">II", len(extended), 0) + extended
    packet = xmp_with(f'xmlns:n="http://ns.adobe.com/xmp/note/" n:HasExtendedXMP="{guid}"')
    image = opened(corrected(with_segments(jpeg(xmp=packet), segment(0xE1, part)), 90, bake=True))
    new = next(body for _, body in image.applist if body.startswith(prefix))[len(prefix) :]
    assert new[:32] == hashlib.md5(new[40:]).hexdigest().upper().encode()
    assert new[:32] in image.info["xmp"]
    assert b'stArea:x="0.400000" stArea:y="0.750000"' in new
