//! Runs `adit` with a home folder of its own, on software devices only.

use adit_testing::has;
use serde_json::Value;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// Far beyond what anything takes. It only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(300);

pub const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// Waits until `attempt` gives something.
pub fn eventually<T>(what: impl Fn() -> String, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "waited in vain for {}", what());
        thread::sleep(Duration::from_millis(10));
    }
}

/// Whether `backend` has a device here.
pub fn has_backend(backend: &str) -> bool {
    static LISTING: LazyLock<Value> = LazyLock::new(|| Adit::new().run("devices --json").json());
    let mut drivers = LISTING["drivers"].as_array().unwrap().iter();
    has(
        backend,
        backend == "cpu"
            || drivers.any(|driver| driver["backend"] == backend && driver["devices"] != 0),
    )
}

pub fn has_tool(tool: &str) -> bool {
    has(tool, Command::new(tool).arg("--version").output().is_ok())
}

/// Runs another program, which has to succeed.
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The file that tells the Vulkan loader of lavapipe. Mesa's versions name it differently.
pub fn lavapipe() -> PathBuf {
    let folder = Path::new("/usr/share/vulkan/icd.d");
    let named = folder.join(format!("lvp_icd.{}.json", std::env::consts::ARCH));
    if named.exists() { named } else { folder.join("lvp_icd.json") }
}

/// A user's machine. Its home is also the folder that the program runs in.
pub struct Adit {
    home: TempDir,
    variables: Vec<(String, PathBuf)>,
    /// The program, or an emulator and then the program.
    launcher: Vec<PathBuf>,
}

impl Adit {
    pub fn new() -> Self {
        let launcher = vec![env!("CARGO_BIN_EXE_adit").into()];
        Self { home: TempDir::new().unwrap(), variables: Vec::new(), launcher }
            .with("VK_ICD_FILENAMES", lavapipe())
            .with("OCL_ICD_VENDORS", "/etc/OpenCL/vendors/pocl.icd")
            // The drivers' own caches are shared between the tests, since compiling is slow.
            .with("POCL_CACHE_DIR", Path::new(SCRATCH).join("pocl"))
            .with("MESA_SHADER_CACHE_DIR", Path::new(SCRATCH).join("mesa"))
    }

    pub fn with(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), value.as_ref().into()));
        self
    }

    /// From now on, `program` is what starts, under `emulator`.
    pub fn emulating(self, emulator: &str, program: PathBuf) -> Self {
        Self { launcher: vec![emulator.into(), program], ..self }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// Writes a file in the home, at one stroke.
    pub fn write(&self, name: &str, contents: &str) {
        let (draft, path) = (self.path("draft"), self.path(name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, contents).and_then(|()| fs::rename(draft, path)).unwrap();
    }

    /// The files in a folder of the home, in order.
    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        let mut paths: Vec<_> =
            fs::read_dir(self.path(folder)).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths
    }

    /// Starts the program with `arguments`, which are split at spaces.
    pub fn start(&self, arguments: &str) -> Process {
        self.start_with(arguments, |_| ())
    }

    /// The same, but `prepare` has the last word on how.
    pub fn start_with(&self, arguments: &str, prepare: impl FnOnce(&mut Command)) -> Process {
        let mut command = Command::new(&self.launcher[0]);
        command.args(&self.launcher[1..]);
        self.spawn(command, arguments, prepare)
    }

    /// The same, from another copy of the program.
    pub fn start_as(
        &self,
        program: &Path,
        arguments: &str,
        prepare: impl FnOnce(&mut Command),
    ) -> Process {
        self.spawn(Command::new(program), arguments, prepare)
    }

    fn spawn(
        &self,
        mut command: Command,
        arguments: &str,
        prepare: impl FnOnce(&mut Command),
    ) -> Process {
        let logs = TempDir::new().unwrap();
        let log = |name| File::create(logs.path().join(name)).unwrap();
        command.args(arguments.split(' ').filter(|argument| !argument.is_empty()));
        command
            .current_dir(&self.home)
            .env("HOME", self.home.path())
            .env_remove("XDG_CACHE_HOME")
            .env_remove("XDG_DATA_HOME");
        command
            .envs(self.variables.clone())
            .stdin(Stdio::null())
            .stdout(log("out"))
            .stderr(log("err"));
        // Tests that were started with `nohup` or `&` ignore these signals, and would pass that on.
        set_ignored(&mut command, libc::SIGHUP, false);
        set_ignored(&mut command, libc::SIGINT, false);
        prepare(&mut command);
        Process { child: command.spawn().unwrap(), logs }
    }

    pub fn run(&self, arguments: &str) -> Ended {
        self.start(arguments).wait()
    }
}

/// Sets whether `command` starts with `signal` ignored.
pub fn set_ignored(command: &mut Command, signal: libc::c_int, is_ignored: bool) {
    let handler = if is_ignored { libc::SIG_IGN } else { libc::SIG_DFL };
    let set_handler = move || {
        // SAFETY: neither handler runs any code.
        unsafe { libc::signal(signal, handler) };
        Ok(())
    };
    // SAFETY: `signal` may be called between fork and exec.
    unsafe { command.pre_exec(set_handler) };
}

/// A running program, which is killed when dropped.
pub struct Process {
    child: Child,
    logs: TempDir,
}

impl Process {
    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.logs.path().join(name)).unwrap()).into()
    }

    pub fn has_logged(&self, text: &str) -> bool {
        self.read("err").contains(text)
    }

    pub fn count(&self, text: &str) -> usize {
        self.read("err").matches(text).count()
    }

    /// Waits until `text` stands in the log `count` times.
    pub fn await_log(&self, text: &str, count: usize) {
        let look = || {
            let (has_ended, log) = (!is_running(self.child.id()), self.read("err"));
            let is_there = log.matches(text).count() >= count;
            assert!(is_there || !has_ended, "it ended without {text:?}:\n{log}");
            is_there.then_some(())
        };
        eventually(|| format!("{text:?} in:\n{}", self.read("err")), look);
    }

    /// The word that follows `text` in the log, once it is there.
    pub fn word_after(&self, text: &str) -> String {
        self.await_log(text, 1);
        let log = self.read("err");
        log.split_once(text).unwrap().1.split_whitespace().next().unwrap().into()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&self) -> bool {
        is_running(self.child.id())
    }

    pub fn signal(&self, signal: i32) {
        send(self.child.id(), signal);
    }

    /// The process ids of its children.
    pub fn workers(&self) -> Vec<u32> {
        let ids = fs::read_dir("/proc")
            .unwrap()
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        ids.filter(|&id| status(id, "PPid") == Some(self.child.id().to_string())).collect()
    }

    /// The most memory that it has had, in MiB.
    pub fn peak_memory(&self) -> u64 {
        status(self.child.id(), "VmHWM").unwrap().trim_end_matches(" kB").parse::<u64>().unwrap()
            / 1024
    }

    pub fn loaded_files(&self) -> String {
        fs::read_to_string(format!("/proc/{}/maps", self.child.id())).unwrap()
    }

    pub fn wait(mut self) -> Ended {
        let id = self.child.id();
        eventually(
            || format!("the end of:\n{}", self.read("err")),
            || (!is_running(id)).then_some(()),
        );
        Ended {
            code: self.child.wait().unwrap().code(),
            out: self.read("out"),
            log: self.read("err"),
        }
    }

    /// Presses Ctrl-C.
    pub fn stop(self) -> Ended {
        self.signal(libc::SIGINT);
        self.wait()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn send(id: u32, signal: i32) {
    // SAFETY: `kill` takes no pointer.
    assert_eq!(unsafe { libc::kill(id as i32, signal) }, 0);
}

fn status(id: u32, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.trim().into()))
}

pub fn is_running(id: u32) -> bool {
    status(id, "State").is_some_and(|state| !state.starts_with('Z'))
}

#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub out: String,
    pub log: String,
}

impl Ended {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.log, self.out);
        self
    }

    #[track_caller]
    pub fn logs(self, text: &str) -> Self {
        assert!(self.log.contains(text), "{text:?} is not in:\n{}", self.log);
        self
    }

    #[track_caller]
    pub fn never_logs(self, text: &str) -> Self {
        assert!(!self.log.contains(text), "{text:?} is in:\n{}", self.log);
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.out.contains(text), "{text:?} is not in:\n{}\n{}", self.out, self.log);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }
}
