//! Sends the outcome of a request to the kernel, for the kinds of reply that several requests share.

use fuser::{Errno, ReplyEmpty, ReplyEntry, ReplyXattr};

use super::lookup::EntryReply;

pub(super) type FuseResult<T> = std::result::Result<T, Errno>;

pub(super) fn answer(reply: ReplyEmpty, outcome: FuseResult<()>) {
    match outcome {
        Ok(()) => reply.ok(),
        Err(error) => reply.error(error),
    }
}

pub(super) fn answer_entry(reply: ReplyEntry, outcome: FuseResult<EntryReply>) {
    match outcome {
        Ok(found) => {
            reply.entry_with_ttls(&found.attributes_last, &found.name_lasts, &found.attributes, found.generation)
        }
        Err(error) => reply.error(error),
    }
}

pub(super) fn answer_bytes(reply: ReplyXattr, room: u32, outcome: FuseResult<(Vec<u8>, usize)>) {
    match outcome {
        Ok((_, size)) if room == 0 => reply.size(size as u32),
        Ok((buffer, size)) => reply.data(buffer.get(..size).unwrap_or_default()),
        Err(error) => reply.error(error),
    }
}
