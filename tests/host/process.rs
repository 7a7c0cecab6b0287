//! The command as a child process.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

use crate::support::{Site, eventually};

pub const SORTYARD: &str = env!("CARGO_BIN_EXE_sortyard");

/// The status, and standard output followed by standard error.
pub fn sortyard(site: &Site, arguments: &[&str]) -> (i32, String) {
    let output = Command::new(SORTYARD)
        .current_dir(site.path(""))
        .args(arguments)
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

/// `sortyard run`, which is killed when this is dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn spawn(site: &Site, command: &mut Command) -> Process {
        let log = site.path("log");
        let child = command
            .current_dir(site.path(""))
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap();
        Process { child, log }
    }

    pub fn start(site: &Site) -> Process {
        Process::spawn(site, Command::new(SORTYARD).args(["run", "."])).running()
    }

    pub fn running(mut self) -> Process {
        eventually(|| {
            assert!(self.child.try_wait().unwrap().is_none(), "{}", self.log());
            self.log().contains("running")
        });
        self
    }

    pub fn id(&self) -> String {
        self.child.id().to_string()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// The first socket that it has logged.
    pub fn address(&self) -> Option<SocketAddr> {
        self.log()
            .split_once("at=http://")?
            .1
            .split_once('/')?
            .0
            .parse()
            .ok()
    }

    /// A figure in KiB from Linux's status of the process, such as `VmHWM`.
    pub fn memory(&self, figure: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let line = status
            .lines()
            .find(|line| line.starts_with(figure))
            .unwrap();
        line.split_whitespace().nth(1).unwrap().parse().unwrap()
    }

    pub fn terminate(&mut self) -> ExitStatus {
        assert!(
            Command::new("sh")
                .args(["-c", "kill -TERM $0", &self.id()])
                .status()
                .unwrap()
                .success()
        );
        self.child.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
