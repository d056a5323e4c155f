//! What the freshness scenario knows of the objects that it wrote, and so which answers are wrong.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::calls::Answer;

/// One object. A write takes effect at some moment between its being sent and acknowledged.
struct Life {
    created: Instant,
    /// Whether its deletion has been sent.
    is_doomed: bool,
    deleted: Option<Instant>,
}

/// Objects are numbered in the order of their creation, and no number is used twice.
#[derive(Default)]
pub struct Model {
    lives: Vec<Life>,
    pub tally: Tally,
}

#[derive(Debug, Default)]
pub struct Tally {
    pub allowed: usize,
    pub denied: usize,
    pub unavailable: usize,
    /// The calls for which a denial would have been false.
    pub could_not_be_denied: usize,
    /// The calls for which an approval would have been too old.
    pub could_not_be_allowed: usize,
    /// The longest time from an object's deletion to a call that was approved because of it.
    pub oldest_approval: Duration,
}

impl Model {
    /// How many objects have been created.
    pub fn created(&self) -> usize {
        self.lives.len()
    }

    pub fn note_created(&mut self) {
        self.lives.push(Life { created: Instant::now(), is_doomed: false, deleted: None });
    }

    pub fn note_deleting(&mut self, number: usize) {
        self.lives.get_mut(number).into_iter().for_each(|life| life.is_doomed = true);
    }

    pub fn note_deleted(&mut self, number: usize) {
        self.lives.get_mut(number).into_iter().for_each(|life| life.deleted = Some(Instant::now()));
    }

    /// Judges the answer that has just come to a call, sent at `asked`, that is allowed only if this object exists.
    pub fn judge(
        &mut self,
        number: usize,
        asked: Instant,
        answer: &Answer,
        bound: Duration,
    ) -> Result<()> {
        let Some(life) = self.lives.get(number) else { bail!("object {number} is unknown") };
        let existed = life.created <= asked && !life.is_doomed;
        let gone_for =
            life.deleted.map_or(Duration::ZERO, |at| asked.saturating_duration_since(at));
        let tally = &mut self.tally;
        tally.could_not_be_denied += usize::from(existed);
        tally.could_not_be_allowed += usize::from(gone_for > bound);
        match answer.code {
            200 => {
                ensure!(
                    gone_for <= bound,
                    "approved {gone_for:?} after object {number} was deleted"
                );
                tally.oldest_approval = tally.oldest_approval.max(gone_for);
                tally.allowed += 1;
            }
            422 => {
                ensure!(!existed, "a false denial about object {number}: {answer:?}");
                tally.denied += 1;
            }
            503 => tally.unavailable += 1,
            _ => bail!("neither a verdict nor an outage: {answer:?}"),
        }
        Ok(())
    }
}
