//! Drives the machine with random inputs, and checks the promises that it alone can keep.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use a2a_wire::{Artifact, Json, Message, Part, State, TaskView, Time, text_of};

pub fn rules(retry_lost_turns: bool) -> Rules {
    Rules {
        input_timeout_ms: 5_000,
        retry_lost_turns,
        max_transcript_bytes: 1 << 20,
        max_task_bytes: 1 << 20,
        failure_text: BTreeMap::new(),
    }
}

pub fn says(text: &str) -> Message {
    Message { message_id: "m".into(), parts: vec![Part::text(text)], ..Message::default() }
}

/// What can happen to a task. `stale` makes a run's report come from the run before.
#[derive(Clone, Debug)]
pub(super) enum Happening {
    Says(&'static str),
    Cancel,
    SignedIn,
    Start,
    Wait(i64),
    Lost { stale: bool },
    Progress { stale: bool, progress: Progress },
    Finished { stale: bool, outcome: Outcome },
}

pub(super) fn happening() -> impl Strategy<Value = Happening> {
    let kind = prop_oneof![
        Just(PromptKind::Approval),
        Just(PromptKind::SignIn),
        Just(PromptKind::Question { options: vec![], free_text: true }),
        Just(PromptKind::Question { options: vec!["Paris".into()], free_text: false }),
    ];
    let prompts = prop::collection::vec(kind.prop_map(|kind| Prompt::new("OUTPUT?", kind, Json::of(&0))), 0..3);
    let reply = Artifact { artifact_id: "reply".into(), parts: vec![Part::text("OUTPUT")], ..Artifact::default() };
    let progress = prop_oneof![
        Just(Progress::Working(Some(Message::from_agent("OUTPUT tool")))),
        Just(Progress::Artifact(a2a_wire::ArtifactUpdate::whole(reply.clone()))),
        Just(Progress::Handle("theirs".into())),
    ];
    let outcome = prop_oneof![
        3 => Just(Outcome::Completed { artifacts: vec![reply], message: None }),
        9 => prompts.prop_map(|prompts| Outcome::Paused { prompts, message: None }),
        1 => Just(Outcome::Failed(Failure::new(FailureCode::AgentError, "password=hunter2"))),
        1 => Just(Outcome::Forgotten),
    ];
    let stale = || prop::bool::weighted(0.15);
    prop_oneof![
        8 => prop::sample::select(&["1", "2", "yes", "no", " APPROVE ", "maybe", "", "3", "yes but no"][..]).prop_map(Happening::Says),
        1 => Just(Happening::Cancel),
        2 => Just(Happening::SignedIn),
        8 => Just(Happening::Start),
        2 => (0..4_000_i64).prop_map(Happening::Wait),
        1 => stale().prop_map(|stale| Happening::Lost { stale }),
        3 => (stale(), progress).prop_map(|(stale, progress)| Happening::Progress { stale, progress }),
        8 => (stale(), outcome).prop_map(|(stale, outcome)| Happening::Finished { stale, outcome }),
    ]
}

impl Happening {
    pub(super) fn input(&self, task: &Task, now: &mut Time) -> Input {
        let run = |stale: &bool| task.run.wrapping_sub(u32::from(*stale));
        match self {
            Self::Says(text) => Input::Message(says(text), BTreeMap::new()),
            Self::Cancel => Input::Cancel,
            Self::SignedIn => Input::SignedIn,
            Self::Start => Input::Start { home: "a".into(), lease: "a#1".into() },
            Self::Wait(millis) => {
                *now = now.plus(*millis);
                Input::Tick
            }
            Self::Lost { stale } => Input::Lost { run: run(stale) },
            Self::Progress { stale, progress } => {
                Input::Progress { run: run(stale), number: task.reported + 1, progress: progress.clone() }
            }
            Self::Finished { stale, outcome } => Input::Finished { run: run(stale), outcome: outcome.clone() },
        }
    }
}

pub(super) fn seeded() -> ProptestConfig {
    ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

fn approvals(task: &Task) -> usize {
    let prompts = task.pause.iter().flat_map(|pause| &pause.prompts);
    prompts.filter(|prompt| prompt.answer == Some(Answer::Approved(true))).count()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn promises_hold_under_any_inputs(retry: bool, happenings in prop::collection::vec(happening(), 1..40)) {
        let (rules, mut now) = (rules(retry), Time(1));
        let opened = Change::open(Opening { id: "t".into(), context_id: "c".into(), ..Opening::default() }, says("hi"), now, &rules);
        let (mut task, mut log) = (opened.task, opened.events);
        let mut undelivered = vec![1];
        let mut delivered = Vec::new();

        for happening in happenings {
            let input = happening.input(&task, &mut now);
            let mut change = Change::to(task.clone(), now, &rules);
            if change.apply(input).is_err() || !change.touched {
                prop_assert!(change.events.is_empty(), "an input that changes nothing logs nothing");
                continue;
            }
            let next = change.task;

            if task.state().is_terminal() {
                prop_assert!(change.events.is_empty() && next.status == task.status, "terminal is final");
            }
            if let Happening::Lost { stale } | Happening::Progress { stale, .. } | Happening::Finished { stale, .. } = happening {
                prop_assert!(!stale, "a stale run changed the task");
            }
            if !next.state().is_terminal() {
                prop_assert!(next.work != Work::Idle || next.due().is_some(), "no task hangs");
            }
            if approvals(&next) > approvals(&task) {
                prop_assert!(matches!(happening, Happening::Says("1" | "yes" | " APPROVE ")), "no means no");
            }
            if next.job == Job::Resume && next.work != Work::Idle {
                prop_assert!(next.pause.as_ref().is_some_and(|pause| pause.open().count() == 0), "resumed with an open prompt");
            }
            if next.inbox.len() > task.inbox.len() {
                undelivered.push(next.version);
            }
            if next.run > task.run && next.job == Job::Deliver {
                prop_assert!(retry || !delivered.contains(&next.taken), "one message, one run");
                delivered.push(next.taken.clone());
                undelivered.retain(|version| !next.taken.contains(version));
            }
            if next.state() == State::Completed && task.state() != State::Completed {
                let succeeded = matches!(happening, Happening::Finished { outcome: Outcome::Completed { .. }, .. });
                prop_assert!(succeeded, "only the agent's success completes a task");
                prop_assert!(undelivered.is_empty(), "a stored follow-up runs within its task");
            }
            let told = next.status.message.as_ref().map(|message| text_of(&message.parts)).unwrap_or_default();
            prop_assert!(!told.contains("hunter2"), "an error's text reached the caller");
            prop_assert!(next.status.timestamp >= task.status.timestamp);

            log.extend(change.events);
            let mut view = TaskView::default();
            log.iter().cloned().for_each(|event| event.fold_into(&mut view));
            prop_assert_eq!(&view.status, &next.status, "the log and the task agree");
            task = serde_json::from_slice(&a2a_wire::to_vec(&next)).unwrap();
            prop_assert_eq!(&task, &next, "a task reads back as it was stored");
        }
    }
}

#[test]
fn failure_text_drops_later_lines_and_html_and_keeps_braces_as_text() {
    let templates = BTreeMap::from([("*".to_owned(), "{code}: {firstLine} ({id})".to_owned())]);
    let failure = Failure::new(FailureCode::AgentError, "\nupstream {id} said <HTML><body>token</body>\nsecond line");
    let id = Failure::support_id("t");
    assert_eq!(failure.text(&templates, "t"), format!("AGENT_ERROR: upstream {{id}} said ({id})"));
}
