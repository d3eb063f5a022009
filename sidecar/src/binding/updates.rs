//! The items of one stream: the task, then its updates until a state that ends the stream.

use std::collections::VecDeque;

use tokio_util::task::task_tracker::TaskTrackerToken;

use super::clients::{Adapter, Client};
use super::stored::Stored;
use crate::limits::budget::Permit;
use crate::limits::quota::OpenStream;
use crate::tasks::{Follower, Held};
use a2a_wire::{Error, State, StreamItem};

pub struct Shape {
    pub history_length: Option<usize>,
    /// Tells the states that end the stream.
    pub ends: fn(State) -> bool,
    pub client: Client,
}

pub struct Updates {
    follower: Follower,
    adapter: Option<Box<Adapter>>,
    unsent: VecDeque<Result<StreamItem, Error>>,
    /// For the first item, until the next is asked for.
    permit: Permit,
    ends: fn(State) -> bool,
    ended: bool,
    _open: OpenStream,
    /// Only for a stream that a send opened. A drain waits for its token.
    sent: Option<(Stored, TaskTrackerToken)>,
}

impl Updates {
    pub async fn open(
        mut follower: Follower,
        shape: Shape,
        open: OpenStream,
        sent: Option<(Stored, TaskTrackerToken)>,
    ) -> Result<Box<Self>, Error> {
        let Shape { history_length, ends, client } = shape;
        let Held(mut task, permit) = follower.snapshot().await.map_err(|error| explained(&sent, error))?;
        client.present(&mut task, history_length);
        let ended = ends(task.status.state) && !follower.has_unsent();
        let adapter = Adapter::new(client).map(Box::new);
        let mut updates =
            Box::new(Self { follower, adapter, unsent: VecDeque::new(), permit, ends, ended, _open: open, sent });
        updates.queue(Ok(StreamItem::Task(task)));
        Ok(updates)
    }

    /// An error is the stream's last item. Safe to cancel.
    pub async fn next(&mut self) -> Option<Result<StreamItem, Error>> {
        while self.unsent.is_empty() {
            // A quiet stream keeps no buffer.
            (self.permit, self.unsent) = Default::default();
            if self.ended {
                return None;
            }
            let item = self.follower.update(self.ends).await;
            self.ended = matches!(item, Err(_) | Ok(StreamItem::StatusUpdate { last: true, .. }));
            self.queue(item.map_err(|error| explained(&self.sent, error)));
        }
        self.unsent.pop_front()
    }

    /// The memory that is reserved for the item given last.
    pub fn permit(&self) -> Permit {
        self.permit.clone().and(self.follower.permit().clone())
    }

    fn queue(&mut self, item: Result<StreamItem, Error>) {
        match (&mut self.adapter, item) {
            (Some(adapter), Ok(item)) => self.unsent.extend(adapter.adapt(item).into_iter().map(Ok)),
            (Some(adapter), Err(error)) => {
                self.unsent.extend(adapter.before_error(&error).map(Ok).into_iter().chain([Err(error)]));
            }
            (None, item) => self.unsent.push_back(item),
        }
    }
}

fn explained(sent: &Option<(Stored, TaskTrackerToken)>, error: Error) -> Error {
    match sent {
        Some((stored, _)) => stored.cut_short(error),
        None => error,
    }
}
