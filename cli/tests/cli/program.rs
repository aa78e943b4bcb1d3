//! Starts `weir` in a folder of files that a test writes.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::{fs, thread};

use serde_json::Value;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use weir_tests::{PATIENCE, signal};

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// A resource whose `sql` starts on line 6, in column 5.
pub fn resource(kind: &str, name: &str, sql: &str) -> String {
    let sql = sql.replace('\n', "\n    ");
    format!(
        "apiVersion: weir.dev/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec:\n  sql: |\n    {sql}\n"
    )
}

/// A stand-in's address, and the runtime that serves it until dropped.
pub fn serve(routes: axum::Router) -> (String, Runtime) {
    let runtime = Runtime::new().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(axum::serve(listener, routes).into_future());
    (url, runtime)
}

pub struct Folder(TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, content)| folder.write(name, content));
        folder
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn weir(&self, arguments: &str) -> Outcome {
        self.start(arguments).finish()
    }

    pub fn start(&self, arguments: &str) -> Running {
        Running::start(self.0.path(), arguments.split_whitespace())
    }
}

impl Outcome {
    /// Asserts the exit code, and that `text` is in either output.
    #[track_caller]
    pub fn expect(&self, code: i32, text: &str) -> &Self {
        let says_it = self.out.contains(text) || self.err.contains(text);
        assert!(
            self.code == code && says_it,
            "expected {code} and `{text}`, got {}:\n{}{}",
            self.code,
            self.out,
            self.err
        );
        self
    }

    pub fn json(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// A process that is killed if its test fails.
pub struct Running {
    pub child: Child,
    out: Receiver<String>,
    err: Receiver<String>,
}

pub fn command(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_weir"));
    // No test may reach the cluster of whoever runs it.
    command.current_dir(folder).env("KUBECONFIG", folder.join("kubeconfig")).env("NO_PROXY", "*");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

impl Running {
    pub fn start<'a>(folder: &Path, arguments: impl IntoIterator<Item = &'a str>) -> Self {
        let mut child = command(folder).args(arguments).spawn().unwrap();
        let (out, err) = (lines(child.stdout.take().unwrap()), lines(child.stderr.take().unwrap()));
        Self { child, out, err }
    }

    pub fn send(&mut self, text: &str) -> &mut Self {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
        self
    }

    pub fn next_line(&self) -> String {
        self.out.recv_timeout(PATIENCE).unwrap()
    }

    /// What follows `text` on the next line of standard error that has it.
    pub fn await_note(&self, text: &str) -> String {
        loop {
            let line = self
                .err
                .recv_timeout(PATIENCE)
                .unwrap_or_else(|_| panic!("weir did not say `{text}`"));
            match line.split_once(text) {
                Some((_, rest)) => return rest.trim().to_owned(),
                None => eprint!("{line}"),
            }
        }
    }

    pub fn interrupt(&self) {
        signal(self.child.id(), "INT").unwrap();
    }

    /// Closes its input, and waits for it to exit.
    pub fn finish(&mut self) -> Outcome {
        drop(self.child.stdin.take());
        let rest = |lines: &Receiver<String>| {
            let next = || match lines.recv_timeout(PATIENCE) {
                Err(mpsc::RecvTimeoutError::Timeout) => panic!("weir did not exit"),
                line => line.ok(),
            };
            std::iter::from_fn(next).collect()
        };
        let (out, err) = (rest(&self.out), rest(&self.err));
        Outcome { code: self.child.wait().unwrap().code().unwrap_or(-1), out, err }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

fn lines(pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        BufReader::new(pipe).lines().try_for_each(|line| sender.send(line.unwrap() + "\n"))
    });
    receiver
}
