//! Scales decoded pixels down and encodes them within the limits.

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{CompressionType, FilterType as PngFilter, PngEncoder};
use image::imageops::FilterType;
use image::metadata::Orientation;
use image::{DynamicImage, GenericImageView, ImageError, ImageFormat, Rgba};

use super::{Dimensions, EncodedImage, FitError, FittedImage, MAX_SENT_BYTES, MAX_SIDE, Scaling, SendableFormat};
use crate::control::Stopped;

const JPEG_QUALITY: u8 = 85;

/// Gives the largest upright version of `pixels` that can be sent. `original` is the format that they came from.
pub(super) fn to_limits(
    pixels: DynamicImage,
    orientation: Option<Orientation>,
    original: SendableFormat,
    keep_going: &dyn Fn() -> Result<(), Stopped>,
) -> Result<FittedImage, FitError> {
    keep_going()?;
    let stored = Dimensions::new(pixels.dimensions());
    let mut pixels = premultiplied(pixels);
    if stored.longer_side() > 2 * MAX_SIDE {
        // Averaging blocks of pixels is coarser than the filter below, but takes a fraction of its time and memory.
        pixels = pixels.thumbnail(2 * MAX_SIDE, 2 * MAX_SIDE);
    }
    let mut side = stored.longer_side().min(MAX_SIDE);
    loop {
        keep_going()?;
        let mut scaled = unpremultiplied(pixels.resize(side, side, FilterType::CatmullRom));
        // The new file has no EXIF data, so the rotation has to be in the pixels.
        scaled.apply_orientation(orientation.unwrap_or(Orientation::NoTransforms));
        keep_going()?;
        if let Some(image) = encode_within_limit(&scaled, original)? {
            let scaling = Scaling { from: upright(stored, orientation), to: Dimensions::new(scaled.dimensions()) };
            return Ok(FittedImage { image, scaling: Some(scaling) });
        }
        // This ends: even uncompressed, an image of 900 pixels a side is within the limit.
        side = side * 3 / 4;
    }
}

fn upright(stored: Dimensions, orientation: Option<Orientation>) -> Dimensions {
    use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
    match orientation {
        Some(Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH) => Dimensions::new((stored.height, stored.width)),
        _ => stored,
    }
}

/// Converts to 8 bits a channel, and multiplies each color by its opacity.
///
/// The filters average each channel alone. Without this, the color of invisible pixels would tint their neighbors.
fn premultiplied(pixels: DynamicImage) -> DynamicImage {
    match (pixels.has_alpha(), pixels.color().has_color()) {
        (false, false) => pixels.into_luma8().into(),
        (false, true) => pixels.into_rgb8().into(),
        (true, _) => map_translucent(pixels, |color, alpha| (color * alpha + 127) / 255),
    }
}

/// Undoes [`premultiplied`], and drops an alpha channel in which every pixel is opaque, as in most screenshots.
fn unpremultiplied(pixels: DynamicImage) -> DynamicImage {
    match pixels.as_rgba8() {
        None => pixels,
        Some(rgba) if rgba.pixels().all(|&Rgba([.., alpha])| alpha == u8::MAX) => pixels.into_rgb8().into(),
        Some(_) => map_translucent(pixels, |color, alpha| (color * 255 + alpha / 2).checked_div(alpha).unwrap_or(0)),
    }
}

/// Replaces each color channel of the pixels that are not opaque by `change(color, alpha)`.
fn map_translucent(pixels: DynamicImage, change: impl Fn(u16, u16) -> u16) -> DynamicImage {
    let mut rgba = pixels.into_rgba8();
    for Rgba([colors @ .., alpha]) in rgba.pixels_mut().filter(|Rgba([.., alpha])| *alpha != u8::MAX) {
        *colors = colors.map(|color| u8::try_from(change(color.into(), (*alpha).into())).unwrap_or(u8::MAX));
    }
    rgba.into()
}

/// PNG keeps text sharp and transparency intact, so it is tried first for all but photographs in JPEG.
fn encode_within_limit(pixels: &DynamicImage, original: SendableFormat) -> Result<Option<EncodedImage>, ImageError> {
    let formats: &[ImageFormat] = match original.0 {
        _ if pixels.has_alpha() => &[ImageFormat::Png],
        ImageFormat::Jpeg => &[ImageFormat::Jpeg],
        _ => &[ImageFormat::Png, ImageFormat::Jpeg],
    };
    for &format in formats {
        let mut bytes = Vec::new();
        if format == ImageFormat::Jpeg {
            pixels.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY))?;
        } else {
            let encoder = PngEncoder::new_with_quality(&mut bytes, CompressionType::Fast, PngFilter::Adaptive);
            pixels.write_with_encoder(encoder)?;
        }
        if bytes.len() <= MAX_SENT_BYTES {
            return Ok(Some(EncodedImage { format: SendableFormat(format), bytes }));
        }
    }
    Ok(None)
}
