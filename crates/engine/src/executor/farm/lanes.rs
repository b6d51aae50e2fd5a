//! The steps that are at the server: how many may be, and which of them are only waiting there.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::remote::Stage;

/// A shorter wait is the server's overhead, and not worth taking a step back for.
const GRACE: Duration = Duration::from_secs(2);

pub struct Lanes(Mutex<Traffic>);

struct Traffic {
    lanes: Vec<Use>,
    /// The fewest steps of ours behind which another has had to wait.
    capacity: usize,
    /// When a worker was last known to have a step of ours.
    last_work: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Free,
    Packing,
    Sent(Instant),
}

/// The right to have one step at the server.
pub struct Lane<'a> {
    lanes: &'a Lanes,
    pub number: usize,
    /// When its step was sent, and how many others were there then.
    sent: Option<(Instant, usize)>,
    queued_at: Option<Instant>,
}

impl Lanes {
    pub fn new(count: usize) -> Self {
        let lanes = vec![Use::Free; count];
        Self(Mutex::new(Traffic { lanes, capacity: usize::MAX, last_work: None }))
    }

    pub fn try_take(&self) -> Option<Lane<'_>> {
        let lanes = &mut self.0.lock().unwrap().lanes;
        let number = lanes.iter().position(|it| *it == Use::Free)?;
        lanes[number] = Use::Packing;
        Some(Lane { lanes: self, number, sent: None, queued_at: None })
    }

    pub fn has_seen_work(&self) -> bool {
        self.0.lock().unwrap().last_work.is_some()
    }
}

impl Traffic {
    fn sent_before(&self, moment: Instant) -> usize {
        self.lanes.iter().filter(|it| matches!(it, Use::Sent(at) if *at < moment)).count()
    }
}

impl Lane<'_> {
    /// Enters what the server says of the step, from the moment that it is sent.
    pub fn observe(&mut self, stage: Stage) {
        let (mut traffic, now) = (self.lanes.0.lock().unwrap(), Instant::now());
        let (sent_at, _) = *self.sent.get_or_insert_with(|| (now, traffic.sent_before(now)));
        traffic.lanes[self.number] = Use::Sent(sent_at);
        let is_queued = match stage {
            Stage::Queued => true,
            Stage::Running => false,
            // BuildBox never says. We take it to serve in order.
            Stage::Unknown => traffic.sent_before(sent_at) >= traffic.capacity,
        };
        let since = if stage == Stage::Unknown { sent_at } else { now };
        self.queued_at = is_queued.then(|| self.queued_at.unwrap_or(since));
        traffic.last_work = traffic.last_work.max((stage == Stage::Running).then_some(now));
    }

    /// Enters that the step has run, after so long in the queue.
    pub fn finish(&self, queued: Duration) {
        let mut traffic = self.lanes.0.lock().unwrap();
        traffic.last_work = Some(Instant::now());
        if let Some((_, ahead @ 1..)) = self.sent.filter(|_| queued > GRACE / 2) {
            traffic.capacity = traffic.capacity.min(ahead);
        }
    }

    pub fn is_waiting(&self) -> bool {
        self.queued_at.is_some_and(|since| since.elapsed() > GRACE)
    }

    /// For how long the step has been queued while no worker had any of ours.
    pub fn neglect(&self) -> Duration {
        let last_work = self.lanes.0.lock().unwrap().last_work;
        self.queued_at.and(self.queued_at.max(last_work)).map_or(Duration::ZERO, |it| it.elapsed())
    }

    pub fn time_there(&self) -> Duration {
        self.sent.map_or(Duration::ZERO, |(at, _)| at.elapsed())
    }
}

impl Drop for Lane<'_> {
    fn drop(&mut self) {
        self.lanes.0.lock().unwrap().lanes[self.number] = Use::Free;
    }
}
