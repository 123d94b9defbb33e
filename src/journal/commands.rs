//! The record of a command under `exec`. While it runs, only the old states are written.

use std::io::{self, BufReader, BufWriter, Seek, SeekFrom};
use std::time::SystemTime;

use cap_std::fs::OpenOptions;

use super::reader::decode_header;
use super::record::Line;
use super::{ChangeId, Header, Journal, NotKept, Recorder, Touched, lines, open_file};

/// The record of a command whose Palisade died.
pub struct Interrupted<'j> {
    pub recorder: Recorder<'j>,
    pub header: Header,
    pub last_alive: SystemTime,
}

impl Recorder<'_> {
    pub fn add_touched(&mut self, touched: Touched) -> Result<(), NotKept> {
        self.write_line(&Line::Touched(touched.into()))
    }

    /// Shows after a crash that the command was still changing files at this time.
    pub fn note_alive(&self) {
        let _ = self.out.get_ref().set_modified(SystemTime::now());
    }

    /// Gives all that was touched, and drops whatever a crash or a full disk has left after it.
    pub fn end_touching(&mut self) -> Result<Vec<Touched>, NotKept> {
        let _ = self.flush();
        // On SMB the lock keeps out every other descriptor.
        let mut reader = BufReader::new(self.out.get_ref().try_clone()?);
        reader.rewind()?;
        let (mut touched, mut end) = (Vec::new(), lines::next(&mut reader)?.len() as u64);
        let mut position = end;
        loop {
            let line = lines::next(&mut reader)?;
            position += line.len() as u64;
            match lines::decode(&line) {
                Ok(Line::Content(size)) => {
                    reader.seek_relative(i64::try_from(size).map_err(io::Error::other)?)?;
                    position += size;
                }
                Ok(Line::Touched(path)) => {
                    touched.push(*path);
                    end = position;
                }
                _ => break,
            }
        }
        self.cut_to(end)?;
        Ok(touched)
    }

    /// Forgets all from this offset on, written or not.
    pub(super) fn cut_to(&mut self, length: u64) -> io::Result<()> {
        let empty = BufWriter::new(self.out.get_ref().try_clone()?);
        let (_file, _unwritten) = std::mem::replace(&mut self.out, empty).into_parts();
        self.out.get_ref().set_len(length)?;
        self.length = self.out.seek(SeekFrom::Start(length))?;
        Ok(())
    }
}

impl Journal {
    /// `None` if the record is gone or finished, or another process is finishing it.
    pub fn resume(&self, id: ChangeId) -> io::Result<Option<Interrupted<'_>>> {
        let Ok(storage) = &self.storage else { return Ok(None) };
        let file = match open_file(&storage.changes, id.to_string(), OpenOptions::new().read(true).write(true)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        if self.is_finished(id) || file.try_lock().is_err() {
            return Ok(None);
        }
        let (last_alive, line) = (file.metadata()?.modified()?, lines::next(&mut BufReader::new(&file))?);
        let header = decode_header(&line);
        let recorder = Recorder { storage, id, out: BufWriter::new(file), header: line, length: 0, is_finished: false };
        // Without a header it holds nothing, and goes with its recorder.
        Ok(header.ok().map(|header| Interrupted { recorder, header, last_alive }))
    }
}
