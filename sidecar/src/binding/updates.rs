//! The items of one stream: the task, then its updates until a state that ends the stream.

use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::limits::budget::Permit;
use crate::limits::quota::OpenStream;
use crate::tasks::{Follower, Held};
use a2a_wire::{Error, State, StreamItem, TaskView};

pub struct Updates {
    follower: Follower,
    first: Option<Box<TaskView>>,
    /// For the first item, until the next is asked for.
    permit: Permit,
    ends: fn(State) -> bool,
    ended: bool,
    _open: OpenStream,
    _tracked: Option<TaskTrackerToken>,
}

impl Updates {
    pub async fn open(
        mut follower: Follower,
        history_length: Option<usize>,
        ends: fn(State) -> bool,
        open: OpenStream,
        tracked: Option<TaskTrackerToken>,
    ) -> Result<Box<Self>, Error> {
        let Held(mut task, permit) = follower.snapshot().await?;
        task.limit_history(history_length);
        let ended = ends(task.status.state) && !follower.has_unsent();
        Ok(Box::new(Self {
            follower,
            first: Some(Box::new(task)),
            permit,
            ends,
            ended,
            _open: open,
            _tracked: tracked,
        }))
    }

    /// An error is the stream's last item. Safe to cancel.
    pub async fn next(&mut self) -> Option<Result<StreamItem, Error>> {
        if let Some(task) = self.first.take() {
            return Some(Ok(StreamItem::Task(*task)));
        }
        self.permit = Permit::default();
        if self.ended {
            return None;
        }
        let item = self.follower.update(self.ends).await;
        self.ended = matches!(item, Err(_) | Ok(StreamItem::StatusUpdate { last: true, .. }));
        Some(item)
    }
}
