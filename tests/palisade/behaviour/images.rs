//! `read_media_file` sends only real images as images, and only ones that a model takes.

use std::io::Cursor;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, GenericImageView, GrayImage, ImageEncoder, ImageFormat, Luma, RgbImage, Rgba, RgbaImage};
use serde_json::json;

use super::assert_has;
use crate::client::Client;
use crate::world::World;

struct Received {
    mime_type: String,
    bytes: Vec<u8>,
    note: Option<String>,
}

impl Received {
    fn pixels(&self) -> DynamicImage {
        image::load_from_memory_with_format(&self.bytes, ImageFormat::from_mime_type(&self.mime_type).unwrap()).unwrap()
    }
}

#[track_caller]
fn look_at(client: &Client<'_>, path: &str) -> Received {
    let result = client.result("read_media_file", json!({"path": path}));
    let image = result.content[0].as_image().unwrap_or_else(|| panic!("{path}: {result:?}"));
    assert!(image.data.len() <= 5 << 20, "{path}: {} bytes of base64", image.data.len());
    Received {
        mime_type: image.mime_type.clone(),
        bytes: STANDARD.decode(&image.data).unwrap(),
        note: result.content.get(1).map(|block| block.as_text().unwrap().text.clone()),
    }
}

fn encoded(pixels: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    pixels.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

/// Bytes that do not compress.
fn noise(length: u32) -> Vec<u8> {
    let step = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    std::iter::successors(Some(1), step).map(|state| (state >> 56) as u8).take(length as usize).collect()
}

#[test]
fn the_type_comes_from_the_bytes_and_a_small_image_is_sent_as_it_is() {
    let world = World::new(&[]);
    let client = world.serve(&["--tools", "core", "--max-response-bytes", "1000"]);
    for (name, format, mime_type) in [
        ("png.jpg", ImageFormat::Png, "image/png"),
        ("jpeg.png", ImageFormat::Jpeg, "image/jpeg"),
        ("gif.svg", ImageFormat::Gif, "image/gif"),
        ("webp", ImageFormat::WebP, "image/webp"),
    ] {
        let bytes = encoded(RgbImage::new(2000, 3), format);
        world.write(name, &bytes);
        let received = look_at(&client, name);
        assert_eq!((received.mime_type.as_str(), received.bytes, received.note), (mime_type, bytes, None));
    }
}

#[test]
fn a_file_with_only_the_name_of_an_image_is_refused_with_what_it_is() {
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n";
    let world = World::new(&[("empty.png", ""), ("pointer.jpg", pointer), ("page.gif", "<html>Not found</html>")]);
    let whole = encoded(GrayImage::from_vec(100, 100, noise(10_000)).unwrap(), ImageFormat::Png);
    world.write("half.png", &whole[..whole.len() / 2]);
    let client = world.serve(&[]);
    for (name, why) in
        [("empty.png", "empty"), ("pointer.jpg", "git lfs pull"), ("page.gif", "not a PNG"), ("half.png", "damaged")]
    {
        assert_has(&client.refused("read_media_file", json!({"path": name})), &[name, why]);
    }
}

#[test]
fn svg_is_text_within_the_budget() {
    let small = "<svg xmlns=\"http://www.w3.org/2000/svg\"/>\n";
    let large = format!("<svg>\n{}</svg>\n", "<g/>\n".repeat(500));
    let world = World::new(&[("a.svg", small), ("svg.png", small), ("large.svg", &large)]);
    let client = world.serve(&["--max-response-bytes", "1000"]);
    for name in ["a.svg", "svg.png"] {
        assert_eq!(client.result("read_media_file", json!({"path": name})).content[0].as_text().unwrap().text, small);
    }
    let cut = client.ok("read_media_file", json!({"path": "large.svg"}));
    assert!(cut.len() <= 1000);
    assert_has(&cut, &["start_line=", "read_text_file"]);
}

#[test]
fn an_image_in_another_format_is_sent_as_bytes_with_a_note() {
    let world = World::new(&[("a.bmp", "BM\0\0")]);
    let blocks = json!(world.serve(&[]).result("read_media_file", json!({"path": "a.bmp"})).content);
    assert_eq!(blocks[0]["resource"]["mimeType"], "application/octet-stream");
    assert_eq!(blocks[0]["resource"]["blob"], STANDARD.encode("BM\0\0"));
    assert_has(blocks[1]["text"].as_str().unwrap(), &["Convert"]);
}

#[test]
fn an_image_over_2000_pixels_a_side_is_scaled_and_the_reply_says_so() {
    let world = World::new(&[]);
    let client = world.serve(&[]);
    for (from, to, format) in [
        ((2001, 10), (2000, 10), ImageFormat::Png),
        ((30, 3000), (20, 2000), ImageFormat::Gif),
        ((10_000, 50), (2000, 10), ImageFormat::WebP),
        ((60_000, 1), (2000, 1), ImageFormat::Png),
    ] {
        world.write("a", encoded(RgbImage::from_pixel(from.0, from.1, [200, 10, 10].into()), format));
        let received = look_at(&client, "a");
        assert_eq!((received.pixels().dimensions(), received.pixels().get_pixel(5, 0).0), (to, [200, 10, 10, 255]));
        assert_has(&received.note.unwrap(), &[&format!("from {}x{} to {}x{}", from.0, from.1, to.0, to.1)]);
    }
}

#[test]
fn an_image_over_5_mib_of_base64_is_made_smaller_and_keeps_its_transparency() {
    let world = World::new(&[]);
    let opaque = RgbImage::from_vec(1200, 1200, noise(1200 * 1200 * 3)).unwrap();
    world.write("opaque.png", encoded(opaque, ImageFormat::Png));
    let translucent = RgbaImage::from_vec(1100, 1100, noise(1100 * 1100 * 4)).unwrap();
    world.write("translucent.png", encoded(translucent, ImageFormat::Png));
    let client = world.serve(&[]);

    let opaque = look_at(&client, "opaque.png");
    assert_eq!((opaque.mime_type.as_str(), opaque.pixels().dimensions()), ("image/jpeg", (1200, 1200)));
    assert_has(&opaque.note.unwrap(), &["Compressed"]);
    let translucent = look_at(&client, "translucent.png");
    assert!(translucent.pixels().has_alpha() && translucent.pixels().width() < 1100);
    assert_has(&translucent.note.unwrap(), &["Scaled down from 1100x1100"]);
}

#[test]
fn the_color_of_invisible_pixels_does_not_show_after_scaling() {
    let stripes = |x: u32, _| if x.is_multiple_of(2) { Rgba([255, 0, 0, 255]) } else { Rgba([0, 255, 0, 0]) };
    let world = World::new(&[]);
    world.write("a.png", encoded(RgbaImage::from_fn(4000, 8, stripes), ImageFormat::Png));
    let Rgba([red, green, _, alpha]) = look_at(&world.serve(&[]), "a.png").pixels().get_pixel(1000, 2);
    assert!(red > 250 && green == 0 && (120..136).contains(&alpha), "{red} {green} {alpha}");
}

#[test]
fn a_scaled_photograph_is_turned_as_its_exif_data_says() {
    // One TIFF entry: orientation 6, which turns the left edge to the top.
    let exif = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
    let white_on_the_left = GrayImage::from_fn(2400, 120, |x, _| Luma([if x < 1200 { 255 } else { 0 }]));
    let mut bytes = Vec::new();
    let mut encoder = JpegEncoder::new(&mut bytes);
    encoder.set_exif_metadata(exif.to_vec()).unwrap();
    white_on_the_left.write_with_encoder(encoder).unwrap();
    let world = World::new(&[]);
    world.write("a.jpg", bytes);

    let received = look_at(&world.serve(&[]), "a.jpg");
    let pixels = received.pixels();
    assert_eq!((received.mime_type.as_str(), pixels.dimensions()), ("image/jpeg", (100, 2000)));
    assert!(pixels.get_pixel(50, 100)[0] > 240 && pixels.get_pixel(50, 1900)[0] < 15);
    assert_has(&received.note.unwrap(), &["from 120x2400 to 100x2000"]);
}

#[test]
fn an_image_with_too_many_pixels_is_refused_from_its_header() {
    let mut gif = encoded(RgbImage::new(1, 1), ImageFormat::Gif);
    // The width and the height follow the signature.
    gif[6..10].copy_from_slice(&[60_000_u16.to_le_bytes(); 2].concat());
    let world = World::new(&[]);
    world.write("a.gif", gif);
    let refusal = world.serve(&[]).refused("read_media_file", json!({"path": "a.gif"}));
    assert_has(&refusal, &["60000x60000", "limit of 128 million"]);
}
