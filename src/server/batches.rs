//! Gathers the answers to a batch into one line. Only revision 2025-03-26 has batches.

use foldhash::HashSet;
use rmcp::model::RequestId;

use super::message::MOST_IN_BATCH;
use crate::tools::WIRE_LIMIT;

#[derive(Default)]
pub(super) struct Batches(Vec<Batch>);

#[derive(Default)]
pub(super) struct Batch {
    pub unanswered: HashSet<RequestId>,
    /// Each is encoded, and ends in a newline.
    pub answers: Vec<Vec<u8>>,
}

impl Batches {
    pub fn add(&mut self, batch: Batch) {
        self.0.push(batch);
    }

    /// How many bytes the answer to `id` may take, if a batch waits for it. Some are kept for errors.
    pub fn room_for(&self, id: &RequestId) -> Option<usize> {
        let batch = self.0.iter().find(|batch| batch.unanswered.contains(id))?;
        Some((WIRE_LIMIT - 1024 * MOST_IN_BATCH).saturating_sub(batch.answers.iter().map(Vec::len).sum()))
    }

    /// A request that was cancelled has no answer.
    pub fn settle(&mut self, id: &RequestId, answer: Option<Vec<u8>>) {
        if let Some(batch) = self.0.iter_mut().find(|batch| batch.unanswered.contains(id)) {
            batch.unanswered.remove(id);
            batch.answers.extend(answer);
        }
    }

    /// A line for each batch that is complete, unless it has no answer at all.
    pub fn take_lines(&mut self) -> Vec<u8> {
        let mut lines = Vec::new();
        for batch in self.0.extract_if(.., |batch| batch.unanswered.is_empty()).filter(|it| !it.answers.is_empty()) {
            let answers: Vec<&[u8]> = batch.answers.iter().map(|answer| answer.trim_ascii_end()).collect();
            lines.extend([&b"["[..], &answers.join(&b','), b"]\n"].concat());
        }
        lines
    }
}
