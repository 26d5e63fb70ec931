//! The seccomp filter, as data.

use libc::*;

use self::Rule::*;

#[cfg(target_arch = "x86_64")]
pub const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
pub const ARCHITECTURE: u32 = 0xc000_00b7;

#[cfg(target_arch = "x86_64")]
pub const SYS_RENAMEAT: c_long = 264;
#[cfg(target_arch = "aarch64")]
pub const SYS_RENAMEAT: c_long = 38;
pub const SYS_FCHMODAT2: c_long = 452;
/// `mseal`. Later calls are unknown to this table, so they don't exist; nor do those of x32.
const LAST_KNOWN: u32 = 462;

/// The bits of `socket`'s second argument that aren't flags.
const SOCKET_TYPE: u32 = 0xf;
const WRITING: c_int = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC;
/// Such an open neither makes a name nor writes to a named file.
const NAMELESS: c_int = O_PATH | (O_TMPFILE & !O_DIRECTORY);

const REFUSED_REQUESTS: &[u32] = &[
    // Typing into the user's terminal.
    TIOCSTI as u32,
    TIOCLINUX as u32,
    // These change a file through a descriptor that was opened to read: FS_IOC_SETFLAGS,
    // FS_IOC_FSSETXATTR, FS_IOC_ENABLE_VERITY and FS_IOC_SET_ENCRYPTION_POLICY.
    0x4008_6602,
    0x401c_5820,
    0x4080_6685,
    0x800c_6613,
    // These make or remove a name: a subvolume or snapshot of Btrfs, each in two versions.
    0x5000_9401,
    0x5000_9417,
    0x5000_940e,
    0x5000_9418,
    0x5000_940f,
    0x5000_943f,
];

/// What happens to a call. A number in a variant is the index of an argument.
#[derive(Clone, Copy)]
enum Rule {
    /// The supervisor gets it.
    Supervise,
    SuperviseWriting(u32),
    /// Every open but one that only says which file is meant.
    SuperviseOpening(u32),
    SuperviseValues(u32, &'static [u32]),
    SuperviseBits(u32, c_int),
    /// Zero stands for the caller itself.
    SuperviseUnlessZero(u32),
    /// With one of these values, it succeeds and does nothing.
    IgnoreValues(u32, &'static [u32]),
    Refuse,
    /// It seems not to exist, so programs fall back on an older call.
    Missing,
    RefuseBits(u32, c_int),
    RefuseValues(u32, &'static [u32]),
    /// Only these families, and the supervisor gets a Unix socket that would carry datagrams.
    Socket(&'static [c_int]),
}

const RULES: &[(c_long, Rule)] = &[
    // Whatever makes, removes or changes a named file.
    (SYS_openat, SuperviseWriting(2)),
    (SYS_mkdirat, Supervise),
    (SYS_mknodat, Supervise),
    (SYS_unlinkat, Supervise),
    (SYS_RENAMEAT, Supervise),
    (SYS_renameat2, Supervise),
    (SYS_linkat, Supervise),
    (SYS_symlinkat, Supervise),
    (SYS_truncate, Supervise),
    (SYS_fchmod, Supervise),
    (SYS_fchmodat, Supervise),
    (SYS_FCHMODAT2, Supervise),
    (SYS_fchown, Supervise),
    (SYS_fchownat, Supervise),
    (SYS_utimensat, Supervise),
    // An access list is an attribute, and sets the mode.
    (SYS_setxattr, Supervise),
    (SYS_lsetxattr, Supervise),
    (SYS_fsetxattr, Supervise),
    (SYS_removexattr, Supervise),
    (SYS_lremovexattr, Supervise),
    (SYS_fremovexattr, Supervise),
    // Binding a Unix socket makes a name.
    (SYS_bind, Supervise),
    // The supervisor is the way to this command's proxy, and keeps it from the host's sockets.
    (SYS_connect, Supervise),
    // The session's other commands have other grants.
    (SYS_ptrace, SuperviseValues(0, &[PTRACE_ATTACH as _, PTRACE_SEIZE as _])),
    (SYS_process_vm_writev, Supervise),
    (SYS_pidfd_getfd, Refuse),
    // A signal to everybody would end the session's jobs too.
    (SYS_kill, SuperviseValues(0, &[u32::MAX])),
    // These keep their flags or operations in memory, where a filter can't see them.
    (SYS_openat2, Missing),
    (SYS_clone3, Missing),
    (SYS_io_uring_setup, Missing),
    (SYS_io_uring_enter, Missing),
    (SYS_io_uring_register, Missing),
    // A user namespace would bring capabilities. Every other namespace and mount needs one.
    (SYS_clone, RefuseBits(0, CLONE_NEWUSER)),
    (SYS_unshare, RefuseBits(0, CLONE_NEWUSER)),
    (SYS_setns, Refuse),
    (SYS_mount, Refuse),
    (SYS_umount2, Refuse),
    (SYS_pivot_root, Refuse),
    (SYS_chroot, Refuse),
    (SYS_open_tree, Refuse),
    (SYS_move_mount, Refuse),
    (SYS_fsopen, Refuse),
    (SYS_fspick, Refuse),
    (SYS_mount_setattr, Refuse),
    (SYS_open_by_handle_at, Refuse),
    (SYS_ioctl, RefuseValues(1, REFUSED_REQUESTS)),
    // Other families, such as vsock, are not confined by a network namespace.
    (SYS_socket, Socket(&[AF_UNIX, AF_INET, AF_INET6, AF_NETLINK])),
    (SYS_socketpair, Socket(&[AF_UNIX])),
    // The user's keyrings and the kernel's log belong to no namespace.
    (SYS_keyctl, Missing),
    (SYS_add_key, Missing),
    (SYS_request_key, Missing),
    (SYS_syslog, Refuse),
    // Large parts of the kernel that ordinary work doesn't need.
    (SYS_bpf, Refuse),
    (SYS_perf_event_open, Refuse),
    (SYS_userfaultfd, Refuse),
    (SYS_fanotify_init, Refuse),
    (SYS_kexec_load, Refuse),
    (SYS_init_module, Refuse),
    (SYS_finit_module, Refuse),
    (SYS_delete_module, Refuse),
];

/// Without namespaces, these come first.
const LANDLOCK_RULES: &[(c_long, Rule)] = &[
    // The supervisor decides what is seen.
    (SYS_openat, SuperviseOpening(2)),
    #[cfg(target_arch = "x86_64")]
    (SYS_open, SuperviseOpening(1)),
    (SYS_getdents64, Supervise),
    #[cfg(target_arch = "x86_64")]
    (SYS_getdents, Missing),
    (SYS_execve, Supervise),
    (SYS_execveat, Supervise),
    // A hidden program could be read in the memory of a process that runs it.
    (SYS_ptrace, SuperviseUnlessZero(0)),
    (SYS_process_vm_readv, Refuse),
    (SYS_process_vm_writev, Refuse),
    // The supervisor couldn't read the calls of an undumpable process.
    (SYS_prctl, IgnoreValues(0, &[PR_SET_DUMPABLE as _])),
    // The network is the host's. A fast open connects without `connect`.
    (SYS_socket, Supervise),
    (SYS_listen, Supervise),
    (SYS_sendto, RefuseBits(3, MSG_FASTOPEN)),
    (SYS_sendmsg, RefuseBits(2, MSG_FASTOPEN)),
    (SYS_sendmmsg, RefuseBits(3, MSG_FASTOPEN)),
    // So are the processes. Landlock keeps signals from them, but not these changes.
    (SYS_kill, SuperviseUnlessZero(0)),
    (SYS_prlimit64, SuperviseUnlessZero(0)),
    (SYS_sched_setaffinity, SuperviseUnlessZero(0)),
    (SYS_sched_setattr, SuperviseUnlessZero(0)),
    (SYS_sched_setparam, SuperviseUnlessZero(0)),
    (SYS_sched_setscheduler, SuperviseUnlessZero(0)),
    (SYS_setpriority, Supervise),
    (SYS_ioprio_set, Supervise),
    // And so are System V's objects and the message queues. The supervisor says so.
    (SYS_shmget, Supervise),
    (SYS_semget, Supervise),
    (SYS_msgget, Supervise),
    (SYS_mq_open, Supervise),
    (SYS_mq_unlink, Missing),
    (SYS_shmat, Missing),
    (SYS_shmctl, Missing),
    (SYS_semop, Missing),
    (SYS_semtimedop, Missing),
    (SYS_semctl, Missing),
    (SYS_msgsnd, Missing),
    (SYS_msgrcv, Missing),
    (SYS_msgctl, Missing),
];

/// Git would note a hidden file's real size and time beside the content that it had before, and
/// the user's own git would then miss their change.
const TRACKED_COVER_RULES: &[(c_long, Rule)] = &[
    (SYS_newfstatat, SuperviseBits(3, AT_SYMLINK_NOFOLLOW)),
    #[cfg(target_arch = "x86_64")]
    (SYS_lstat, Supervise),
];

/// Which calls go to the supervisor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Namespaces,
    Landlock { covers_tracked_files: bool },
}

/// The older forms of the supervised calls, which arm64 never had.
#[cfg(target_arch = "x86_64")]
const LEGACY_RULES: &[(c_long, Rule)] = &[
    (SYS_open, SuperviseWriting(1)),
    (SYS_creat, Supervise),
    (SYS_mkdir, Supervise),
    (SYS_mknod, Supervise),
    (SYS_unlink, Supervise),
    (SYS_rmdir, Supervise),
    (SYS_rename, Supervise),
    (SYS_link, Supervise),
    (SYS_symlink, Supervise),
    (SYS_chmod, Supervise),
    (SYS_chown, Supervise),
    (SYS_lchown, Supervise),
    (SYS_utime, Supervise),
    (SYS_utimes, Supervise),
    (SYS_futimesat, Supervise),
];
#[cfg(not(target_arch = "x86_64"))]
const LEGACY_RULES: &[(c_long, Rule)] = &[];

const ALLOW: sock_filter = finish(SECCOMP_RET_ALLOW);
const NOTIFY: sock_filter = finish(SECCOMP_RET_USER_NOTIF);

pub fn program(reach: Reach) -> Vec<sock_filter> {
    let mut program = vec![
        load(4),
        jump(BPF_JEQ, ARCHITECTURE, 1, 0),
        NOTIFY,
        load(0),
        jump(BPF_JGT, LAST_KNOWN, 0, 1),
        fail(ENOSYS),
    ];
    let first = match reach {
        Reach::Namespaces => Vec::new(),
        Reach::Landlock { covers_tracked_files: false } => LANDLOCK_RULES.to_vec(),
        Reach::Landlock { covers_tracked_files: true } => {
            [TRACKED_COVER_RULES, LANDLOCK_RULES].concat()
        }
    };
    for &(number, rule) in first.iter().chain(RULES).chain(LEGACY_RULES) {
        let body = rule.body();
        program.push(jump(BPF_JEQ, number as u32, 0, body.len() as u8));
        program.extend(body);
    }
    program.push(ALLOW);
    program
}

impl Rule {
    fn body(self) -> Vec<sock_filter> {
        // The offset in `seccomp_data` of an argument's low half.
        let low = |argument: u32| 16 + 8 * argument;
        let one_of = |argument, values: &[u32], then, otherwise| {
            let tests = values.iter().zip((1..=values.len() as u8).rev());
            let tests = tests.map(|(&value, distance)| jump(BPF_JEQ, value, distance, 0));
            [load(low(argument))].into_iter().chain(tests).chain([otherwise, then]).collect()
        };
        match self {
            Supervise => vec![NOTIFY],
            Refuse => vec![fail(EPERM)],
            Missing => vec![fail(ENOSYS)],
            SuperviseWriting(flags) => vec![
                load(low(flags)),
                jump(BPF_JSET, NAMELESS as u32, 2, 0),
                jump(BPF_JSET, WRITING as u32, 0, 1),
                NOTIFY,
                ALLOW,
            ],
            SuperviseValues(argument, values) => one_of(argument, values, NOTIFY, ALLOW),
            SuperviseOpening(flags) => {
                vec![load(low(flags)), jump(BPF_JSET, O_PATH as u32, 1, 0), NOTIFY, ALLOW]
            }
            SuperviseBits(flags, bits) => {
                vec![load(low(flags)), jump(BPF_JSET, bits as u32, 0, 1), NOTIFY, ALLOW]
            }
            SuperviseUnlessZero(argument) => one_of(argument, &[0], ALLOW, NOTIFY),
            IgnoreValues(argument, values) => one_of(argument, values, fail(0), ALLOW),
            RefuseBits(flags, bits) => {
                vec![load(low(flags)), jump(BPF_JSET, bits as u32, 0, 1), fail(EPERM), ALLOW]
            }
            RefuseValues(argument, values) => one_of(argument, values, fail(EPERM), ALLOW),
            Socket(families) => {
                let values: Vec<_> = families.iter().map(|&family| family as u32).collect();
                let mut body = vec![
                    load(low(0)),
                    jump(BPF_JEQ, AF_UNIX as u32, 0, 5),
                    load(low(1)),
                    sock_filter {
                        code: (BPF_ALU | BPF_AND | BPF_K) as u16,
                        jt: 0,
                        jf: 0,
                        k: SOCKET_TYPE,
                    },
                    jump(BPF_JEQ, SOCK_STREAM as u32, 2, 0),
                    jump(BPF_JEQ, SOCK_SEQPACKET as u32, 1, 0),
                    NOTIFY,
                ];
                body.append(&mut one_of(0, &values, ALLOW, fail(EAFNOSUPPORT)));
                body
            }
        }
    }
}

const fn load(offset: u32) -> sock_filter {
    sock_filter { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset }
}

const fn jump(test: u32, value: u32, if_true: u8, if_false: u8) -> sock_filter {
    sock_filter { code: (BPF_JMP | test | BPF_K) as u16, jt: if_true, jf: if_false, k: value }
}

const fn finish(action: u32) -> sock_filter {
    sock_filter { code: (BPF_RET | BPF_K) as u16, jt: 0, jf: 0, k: action }
}

const fn fail(error: c_int) -> sock_filter {
    finish(SECCOMP_RET_ERRNO | error as u32)
}
