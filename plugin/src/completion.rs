//! Shell completion. For a plugin's, kubectl runs `kubectl_complete-a2a` with the words typed so far.

use std::path::Path;

use clap::{Arg, Command, CommandFactory};

use crate::commands::Exit;
use crate::kubectl::Kubectl;
use crate::{Options, terminal};

/// The last line tells kubectl whether the shell should offer files.
const FILES: &str = ":0";
const NO_FILES: &str = ":4";

pub fn print_script(shell: clap_complete::Shell) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Options::command(), "kubectl-a2a", &mut script);
    terminal::print(&String::from_utf8_lossy(&script))?;
    Ok(Exit::Success)
}

pub fn requested_words() -> Option<Vec<String>> {
    let mut words = std::env::args_os();
    let asked = Path::new(&words.next()?).file_stem()? == "kubectl_complete-a2a";
    asked.then(|| words.map(|word| word.to_string_lossy().into_owned()).collect())
}

pub async fn complete(words: &[String]) -> anyhow::Result<Exit> {
    let (typed, before) = words.split_last().map_or(("", words), |(typed, before)| (typed, before));
    let mut root = Options::command();
    root.build();
    let line = Line::read(&root, before);
    let names = async |what: &[&str]| {
        let listed = line.kubectl.output(&[what, &["--output=name", "--request-timeout=5s"]].concat()).await;
        let name =
            |line: &str| if what.contains(&"get") { line.rsplit('/').next().unwrap_or(line) } else { line }.into();
        listed.unwrap_or_default().lines().map(name).collect::<Vec<String>>()
    };
    let wanted = line.open_flag.or_else(|| line.command.get_positionals().nth(line.positionals));
    let mut directive = NO_FILES;
    let candidates = match wanted {
        _ if line.open_flag.is_none() && typed.starts_with('-') => {
            line.command.get_arguments().filter_map(Arg::get_long).map(|long| format!("--{long}")).collect()
        }
        Some(arg) if arg.get_id() == "agent" => names(&["get", crate::agent::RESOURCE]).await,
        Some(arg) if arg.get_id() == "namespace" => names(&["get", "namespaces"]).await,
        Some(arg) if arg.get_id() == "context" => names(&["config", "get-contexts"]).await,
        Some(arg) => {
            if arg.get_value_names().unwrap_or_default().iter().any(|name| name == "FILE" || name == "DIR") {
                directive = FILES;
            }
            arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect()
        }
        None => line.command.get_subcommands().map(|command| command.get_name().to_owned()).collect(),
    };
    let matching = candidates.iter().map(String::as_str).filter(|candidate| candidate.starts_with(typed));
    terminal::print_line(&matching.chain([directive]).collect::<Vec<_>>().join("\n"))?;
    Ok(Exit::Success)
}

/// What the finished words of a command line say.
struct Line<'c> {
    command: &'c Command,
    positionals: usize,
    /// A flag that still needs its value.
    open_flag: Option<&'c Arg>,
    kubectl: Kubectl,
}

impl<'c> Line<'c> {
    fn read(root: &'c Command, words: &[String]) -> Self {
        let mut line = Self { command: root, positionals: 0, open_flag: None, kubectl: Kubectl::default() };
        for word in words {
            if line.open_flag.is_some() {
                line.close_flag(word);
            } else if word.starts_with('-') {
                let (flag, value) = word.split_once('=').map_or((&**word, None), |(flag, value)| (flag, Some(value)));
                let named = |arg: &&Arg| {
                    arg.get_long().is_some_and(|long| flag == format!("--{long}"))
                        || arg.get_short().is_some_and(|short| flag == format!("-{short}"))
                };
                line.open_flag = line.command.get_arguments().find(named).filter(|arg| arg.get_action().takes_values());
                value.inspect(|value| line.close_flag(value));
            } else if let Some(command) = line.command.find_subcommand(word) {
                line.command = command;
            } else {
                line.positionals += 1;
            }
        }
        line
    }

    fn close_flag(&mut self, value: &str) {
        match self.open_flag.take().and_then(Arg::get_long) {
            Some("namespace") => self.kubectl.namespace = Some(value.into()),
            Some("context") => self.kubectl.context = Some(value.into()),
            Some("kubeconfig") => self.kubectl.kubeconfig = Some(value.into()),
            _ => {}
        }
    }
}
