//! A writer that fails once the call is told to stop.
//!
//! Asking while reading is not enough: indenting a deep document writes thousands of bytes for each one that is read.

use std::io::{self, Write};

use crate::xml::Job;

/// The most bytes that are written between two calls of `keep_going`.
const CHECK_EVERY: usize = 4 << 20;

pub(super) struct Stoppable<'a> {
    out: &'a mut dyn Write,
    job: &'a Job<'a>,
    written_since_check: usize,
    is_stopped: bool,
}

impl<'a> Stoppable<'a> {
    pub fn new(out: &'a mut dyn Write, job: &'a Job<'a>) -> Self {
        Self { out, job, written_since_check: 0, is_stopped: false }
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped
    }
}

impl Write for Stoppable<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.written_since_check >= CHECK_EVERY {
            self.written_since_check = 0;
            self.is_stopped |= !(self.job.keep_going)();
        }
        if self.is_stopped {
            return Err(io::Error::other("the call was stopped"));
        }
        let written = self.out.write(bytes.get(..CHECK_EVERY).unwrap_or(bytes))?;
        self.written_since_check += written;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
