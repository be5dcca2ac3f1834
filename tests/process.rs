//! The real `settlehook` binary, in a folder of its own.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

pub struct Project {
    pub folder: tempfile::TempDir,
    pub url: String,
    pub env: Vec<(&'static str, &'static str)>,
    dev: Option<Child>,
}

impl Drop for Project {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Project {
    pub fn new(settings: &str) -> Self {
        let project =
            Self { folder: tempfile::tempdir().unwrap(), url: "http://127.0.0.1:0".into(), env: Vec::new(), dev: None };
        project.write("settlehook.toml", settings);
        project
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.folder.path().join(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_settlehook"));
        command
            .args(line.split_whitespace())
            .current_dir(self.folder.path())
            .env_clear()
            .env("SETTLEHOOK_URL", &self.url)
            .envs(self.env.iter().copied())
            .stdin(Stdio::null());
        command
    }

    /// Starts `settlehook dev`, and returns once it is listening.
    pub fn start(&mut self, flags: &str) {
        let mut dev = self
            .command(&format!("dev --listen 127.0.0.1:0 {flags}"))
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(dev.stderr.take().unwrap()).lines();
        let first = lines.next().unwrap().unwrap();
        self.url = first
            .split([' ', ','])
            .find(|word| word.starts_with("http://"))
            .unwrap_or_else(|| panic!("{first}"))
            .into();
        std::thread::spawn(move || lines.count());
        self.dev = Some(dev);
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut dev) = self.dev.take() {
            dev.kill().unwrap();
            dev.wait().unwrap();
        }
    }

    /// The exit code, and both outputs.
    pub fn run(&self, line: &str) -> (i32, String) {
        finished(&mut self.command(line))
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let (code, output) = self.run(line);
        assert_eq!(code, 0, "{line}: {output}");
        output
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --json"))).unwrap()
    }

    /// Runs `line` until its output holds `expected` `times` times.
    #[track_caller]
    pub fn until(&self, line: &str, expected: &str, times: usize) -> String {
        let deadline = Instant::now() + Duration::from_secs(120);
        loop {
            let output = self.run(line).1;
            if output.matches(expected).count() >= times {
                return output;
            }
            assert!(Instant::now() < deadline, "{line} never showed {expected}:\n{output}");
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

pub fn finished(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}
