//! Images: recognizes the four formats that models take, and makes an image small enough to send.
//!
//! Everything here is pure over bytes. An image that comes out has been decoded, has at most 2,000 pixels a side, and
//! takes at most 5 MiB in base64. Model APIs refuse any other, and with it every later request of the conversation.

mod scale;
#[cfg(test)]
mod tests;

use std::io::Cursor;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fmt, io, thread};

use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader};
use parking_lot::Mutex;

use crate::control::{Control, Stopped};

/// The largest image file that is read.
pub const MAX_IMAGE_FILE_BYTES: usize = 128 << 20;
/// The most pixels on either side of an image that is sent.
const MAX_SIDE: u32 = 2_000;
/// The most bytes of an image that is sent: 5 MiB once they are in base64.
const MAX_SENT_BYTES: usize = (5 << 20) / 4 * 3;
/// The most pixels that are decoded, in millions, at 8 bits a channel. That is 512 MB with transparency.
const MAX_MEGAPIXELS: u64 = 128;
/// How often a call that waits for an image looks whether it should stop.
const CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// Held while an image is decoded, so that parallel calls do not multiply the memory.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// PNG, JPEG, GIF or WebP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SendableFormat(ImageFormat);

impl SendableFormat {
    /// The format of a file that starts with these bytes.
    pub fn of(start: &[u8]) -> Option<Self> {
        image::guess_format(start).ok().and_then(Self::new)
    }

    pub fn from_mime_type(mime_type: &str) -> Option<Self> {
        ImageFormat::from_mime_type(mime_type).and_then(Self::new)
    }

    pub fn mime_type(self) -> &'static str {
        self.0.to_mime_type()
    }

    fn new(format: ImageFormat) -> Option<Self> {
        matches!(format, ImageFormat::Png | ImageFormat::Jpeg | ImageFormat::Gif | ImageFormat::WebP)
            .then_some(Self(format))
    }
}

/// An image file in memory.
pub struct EncodedImage {
    pub format: SendableFormat,
    pub bytes: Vec<u8>,
}

/// An image within the limits.
pub struct FittedImage {
    pub image: EncodedImage,
    /// `None` if the image is the file, byte for byte.
    pub scaling: Option<Scaling>,
}

/// The sizes before and after, both with the EXIF orientation applied. They are equal if compressing was enough.
#[derive(Clone, Copy, Debug)]
pub struct Scaling {
    pub from: Dimensions,
    pub to: Dimensions,
}

/// A size in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimensions {
    width: u32,
    height: u32,
}

impl Dimensions {
    fn new((width, height): (u32, u32)) -> Self {
        Self { width, height }
    }

    fn longer_side(self) -> u32 {
        self.width.max(self.height)
    }
}

impl fmt::Display for Dimensions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}x{}", self.width, self.height)
    }
}

/// Why an image cannot be sent.
#[derive(Debug, thiserror::Error)]
pub enum FitError {
    #[error("the image has {dimensions} pixels, more than the limit of {megapixels} million. Make a smaller copy")]
    TooManyPixels { dimensions: Dimensions, megapixels: u64 },
    #[error("the image is damaged or cannot be decoded ({0})")]
    Undecodable(#[from] ImageError),
    #[error("the image is damaged: it has no pixels")]
    NoPixels,
    #[error("the image decoder failed on it")]
    DecoderPanicked,
    #[error("no thread could be started to decode it: {0}")]
    NoThread(io::Error),
    #[error(transparent)]
    Stopped(#[from] Stopped),
}

/// Checks that `file` decodes, and scales it down if it is too large to send.
///
/// A decoder cannot be interrupted, so the work runs on a thread of its own. A call that is stopped returns at once,
/// and that thread ends after the step that it is in.
pub fn fit(file: EncodedImage, control: &Control) -> Result<FittedImage, FitError> {
    check_pixel_count(&decoder(&file)?)?;
    let (sender, receiver) = mpsc::channel();
    let is_abandoned = Arc::new(AtomicBool::new(false));
    let seen_by_thread = Arc::clone(&is_abandoned);
    let keep_going = move || if seen_by_thread.load(Relaxed) { Err(Stopped::Cancelled) } else { Ok(()) };
    thread::Builder::new()
        .spawn(move || _ = sender.send(decode_and_fit(file, &keep_going)))
        .map_err(FitError::NoThread)?;
    loop {
        control.advance(1).inspect_err(|_| is_abandoned.store(true, Relaxed))?;
        match receiver.recv_timeout(CHECK_INTERVAL) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Err(FitError::DecoderPanicked),
        }
    }
}

/// Reads the header only.
fn decoder(file: &EncodedImage) -> Result<impl ImageDecoder, ImageError> {
    ImageReader::with_format(Cursor::new(file.bytes.as_slice()), file.format.0).into_decoder()
}

/// A file of a few kilobytes can declare pixels that would take gigabytes.
fn check_pixel_count(decoder: &impl ImageDecoder) -> Result<(), FitError> {
    let (dimensions, color) = (Dimensions::new(decoder.dimensions()), decoder.color_type());
    let bytes_per_channel = color.bytes_per_pixel() / color.channel_count();
    let megapixels = MAX_MEGAPIXELS / u64::from(bytes_per_channel);
    match u64::from(dimensions.width) * u64::from(dimensions.height) {
        0 => Err(FitError::NoPixels),
        pixels if pixels > megapixels * 1_000_000 => Err(FitError::TooManyPixels { dimensions, megapixels }),
        _ => Ok(()),
    }
}

fn decode_and_fit(file: EncodedImage, keep_going: &dyn Fn() -> Result<(), Stopped>) -> Result<FittedImage, FitError> {
    let _held = ONE_AT_A_TIME.lock();
    keep_going()?;
    let mut decoder = decoder(&file)?;
    // Damaged EXIF data is no reason to withhold the image.
    let orientation = decoder.orientation().ok();
    let pixels = DynamicImage::from_decoder(decoder)?;
    if pixels.width().max(pixels.height()) <= MAX_SIDE && file.bytes.len() <= MAX_SENT_BYTES {
        return Ok(FittedImage { image: file, scaling: None });
    }
    let EncodedImage { format, bytes } = file;
    drop(bytes);
    scale::to_limits(pixels, orientation, format, keep_going)
}
