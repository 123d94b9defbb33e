//! `read_media_file`. A file is an image by its bytes, whatever its name.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use base64::Engine;
use bstr::ByteSlice;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::PathArgument;
use super::declaration::handler;
use super::read_plain::{plain, span_of};
use super::reply::NOTICE_BYTES;
use super::{Block, Call, Effect, Failure, Group, Reach, Reply, Tool, WIRE_LIMIT};
use crate::authz::{Permitted, Refusal, may};
use crate::fs;
use crate::images::{self, EncodedImage, FittedImage, MAX_IMAGE_FILE_BYTES, Scaling, SendableFormat};
use crate::sandbox::with_slashes;
use crate::text::LineSelection;

/// How much of a file is looked at to tell what it is.
const START_BYTES: u64 = 1 << 10;
/// The most bytes that fit on the wire in base64, beside the rest of the message.
const MAX_BLOB_BYTES: usize = (WIRE_LIMIT - (64 << 10)) / 4 * 3;
const LFS_POINTER_START: &[u8] = b"version https://git-lfs.github.com/spec/";

pub static READ_MEDIA_FILE: Tool = Tool {
    name: "read_media_file",
    description: "Look at a PNG, JPEG, GIF or WebP image; a large one is scaled down. Also reads audio and other binary files of up to about 6 MB.",
    group: Group::Filesystem,
    is_core: true,
    effect: Effect::Reads,
    // A small file can hold a huge image, so this never runs on the transport's thread.
    reach: Reach::Open,
    needs: &[],
    handler: handler!(read_media),
};

#[derive(Deserialize, JsonSchema)]
struct ReadMediaArguments {
    /// File path
    path: PathArgument,
}

/// How a file is sent.
enum MediaKind {
    Image(SendableFormat),
    Svg,
    /// An image in a format that models do not take, such as BMP or HEIC.
    OtherImage,
    /// Anything else, with the MIME type of its name.
    Blob(String),
}

fn read_media(call: &Call<'_>, arguments: ReadMediaArguments) -> Result<Reply, Failure> {
    let permitted = call.session.read(call.session.target(&arguments.path)?)?;
    let (file, size) = fs::open(&permitted)?;
    let refused = |why: &dyn std::fmt::Display| Refusal::failed("read", &permitted.shown(), &why);
    let read_up_to = |limit, why: &str| {
        fs::read_all(&file, size, limit).map_err(fs::failing("read", &permitted.shown()))?.ok_or_else(|| refused(&why))
    };
    let read_blob = || read_up_to(MAX_BLOB_BYTES, "encoded, it would pass the limit of 8 MiB for a reply");
    let start = start_of(&file).map_err(fs::failing("read", &permitted.shown()))?;
    let (block, note) = match media_kind(&permitted.path(), &start).map_err(|why| refused(&why))? {
        MediaKind::Image(format) => {
            let bytes = read_up_to(MAX_IMAGE_FILE_BYTES, "it is larger than the limit of 128 MiB for an image")?;
            let FittedImage { image, scaling } =
                images::fit(EncodedImage { format, bytes }, call.session.control).map_err(|why| refused(&why))?;
            (media_block(&permitted, image.format.mime_type(), &image.bytes), scaling.map(scaling_note))
        }
        MediaKind::Svg => {
            let text =
                plain(call, &permitted, None, span_of(LineSelection::ALL)?, call.budget.reserve(NOTICE_BYTES), None)?;
            (Block::Text(text), Some("[SVG is sent as text. read_text_file reads any part of it.]".to_owned()))
        }
        MediaKind::OtherImage => {
            // Clients pass anything with an image's MIME type to the model as an image.
            let note = "[Only PNG, JPEG, GIF and WebP are sent as images. Convert this file to look at it.]";
            (media_block(&permitted, "application/octet-stream", &read_blob()?), Some(note.to_owned()))
        }
        MediaKind::Blob(mime_type) => (media_block(&permitted, &mime_type, &read_blob()?), None),
    };
    Ok(Reply { blocks: std::iter::once(block).chain(note.map(Block::Text)).collect(), ..Reply::default() })
}

/// The first bytes of a file, which is left at its start.
fn start_of(mut file: &File) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    file.take(START_BYTES).read_to_end(&mut start)?;
    file.rewind().map(|()| start)
}

/// Fails, with the reason, for a file that has only the name of an image.
fn media_kind(path: &Path, start: &[u8]) -> Result<MediaKind, &'static str> {
    if let Some(format) = SendableFormat::of(start) {
        return Ok(MediaKind::Image(format));
    }
    let named = mime_guess::from_path(path).first_or_octet_stream();
    if named.type_() != mime_guess::mime::IMAGE {
        return Ok(MediaKind::Blob(named.to_string()));
    }
    let is_named_svg = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg"));
    if start.is_empty() {
        Err("it is empty, so it is not an image")
    } else if start.starts_with(LFS_POINTER_START) {
        Err("it is a Git LFS pointer, not the image itself. `git lfs pull` fetches that")
    } else if is_named_svg || (start.starts_with(b"<") && start.contains_str("<svg")) {
        Ok(MediaKind::Svg)
    } else if SendableFormat::from_mime_type(named.essence_str()).is_some() {
        Err("despite its name, it is not a PNG, JPEG, GIF or WebP image. If it is text, read_text_file shows it")
    } else {
        Ok(MediaKind::OtherImage)
    }
}

fn scaling_note(Scaling { from, to }: Scaling) -> String {
    if from == to {
        format!("[Compressed to fit the reply, at its full size of {from} pixels. The file is unchanged.]")
    } else {
        format!("[Scaled down from {from} to {to} pixels. The file is unchanged.]")
    }
}

fn media_block(permitted: &Permitted<may::Read>, mime_type: &str, bytes: &[u8]) -> Block {
    const ESCAPED_IN_URI: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b':');
    let path =
        percent_encode(with_slashes(&permitted.path()).as_os_str().as_encoded_bytes(), ESCAPED_IN_URI).to_string();
    Block::Media {
        mime_type: mime_type.to_owned(),
        base64: base64::engine::general_purpose::STANDARD.encode(bytes),
        uri: format!("file:///{}", path.strip_prefix('/').unwrap_or(&path)),
    }
}
