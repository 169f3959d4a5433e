// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * Leaves a record of each finished NFS request: its bytes, its times, its server, and the process that caused it.
 * A request ends in a kernel thread, and write-back starts in one too. But a read or write remembers the table of open
 * files of the process that asked for it. So while a process is itself at work on a file, it is noted under that table.
 *
 * The kernel lets only a GPL-compatible program read its memory. So this file has a licence of its own (see NOTICE),
 * and includes nothing of the project's.
 */
#include <linux/bpf.h>
#include <linux/magic.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#define INLINE static __always_inline
#define NFS_PORT 2049
#define AF_INET 2
#define PF_KTHREAD 0x00200000
#define CGROUP_LEVELS 16

/* The fields that are read. libbpf finds where this kernel has them. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct task_struct {
	unsigned int flags;
	void *files;
};
struct super_block {
	__u32 s_dev;
	unsigned long s_magic;
};
struct inode {
	struct super_block *i_sb;
};
struct address_space {
	struct inode *host;
};
typedef struct {
	__u32 val;
} kuid_t;
struct cred {
	kuid_t uid;
};
struct __kernel_sockaddr_storage {};
struct rpc_xprt {
	struct __kernel_sockaddr_storage addr;
};
struct rpc_rqst {
	struct rpc_xprt *rq_xprt;
	unsigned long rq_xmit_bytes_sent, rq_reply_bytes_recvd;
	__s64 rq_xtime;
};
struct rpc_task {
	void *tk_calldata;
	struct rpc_rqst *tk_rqstp;
	__s64 tk_start;
};
struct nfs_lock_context {
	void *lockowner;
};
struct nfs_pgio_args {
	struct nfs_lock_context *lock_context;
};
struct nfs_pgio_header {
	struct inode *inode;
	struct cred *cred;
	struct rpc_task task;
	struct nfs_pgio_args args;
};
#pragma clang attribute pop

enum nfs_limit { NFS_REQUESTS = 1 << 16 };
/* Reads and writes have a user, from their credential, even where their process was never seen. */
enum nfs_kind { NFS_OTHER = 1, NFS_OF_USER, NFS_OF_CALLER };

struct nfs_request {
	/* It is written last. */
	__u32 kind;
	/* The superblock's. */
	__u32 device;
	/* A key of `callers`, or a uid. */
	__u64 who;
	/* An IPv4 address is ::ffff:a.b.c.d. */
	__u32 server[4];
	__u64 ended_ns;
	/* Since its first byte was handed to the socket. */
	__u32 took_us;
	__u32 sent_bytes, received_bytes, unused;
};

struct nfs_caller {
	__u64 name[2];
	__u64 cgroup_id;
	__u32 pid, uid;
	/* On CLOCK_BOOTTIME. */
	__u64 seen_ns;
	/* From the root down. */
	__u64 lineage[CGROUP_LEVELS];
};

struct nfs_use {
	__u64 files, inode, session;
};

struct state {
	/* It changes at each attachment: while nothing watched, an address may have passed to another process. */
	__u64 session;
	struct {
		__u32 head, tail;
	} ring;
} state;

#define TABLE(name, key_type, value_type, entries)   \
	struct {                                     \
		__uint(type, BPF_MAP_TYPE_LRU_HASH); \
		__uint(max_entries, entries);        \
		__type(key, key_type);               \
		__type(value, value_type);           \
	} name SEC(".maps")

TABLE(callers, __u64, struct nfs_caller, 4096);
/* Gives a key of `callers`. */
TABLE(uses, struct nfs_use, __u64, 16384);
/* By its address, when a request that did not fit its socket at once was first sent. */
TABLE(first_sent, __u64, __s64, 1024);

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, NFS_REQUESTS);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct nfs_request);
} requests SEC(".maps");

INLINE __u64 mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

/* Notes that the running process, which has this table of files, is using this file. */
INLINE void note_use(struct task_struct *task, void *files, struct inode *inode)
{
	if (BPF_CORE_READ(task, flags) & PF_KTHREAD)
		return;
	struct nfs_caller caller = {
		.cgroup_id = bpf_get_current_cgroup_id(),
		.pid = bpf_get_current_pid_tgid() >> 32,
		.uid = bpf_get_current_uid_gid(),
	};
	bpf_get_current_comm(caller.name, sizeof(caller.name));
	__u64 id = mix(mix(mix(mix(0, caller.cgroup_id), (__u64)caller.pid << 32 | caller.uid), caller.name[0]), caller.name[1]);
	if (!bpf_map_lookup_elem(&callers, &id)) {
		caller.seen_ns = bpf_ktime_get_boot_ns();
#pragma unroll
		for (int level = 0; level < CGROUP_LEVELS; level++)
			caller.lineage[level] = bpf_get_current_ancestor_cgroup_id(level);
		bpf_map_update_elem(&callers, &id, &caller, BPF_ANY);
	}
	struct nfs_use use = { (__u64)files, (__u64)inode, state.session };
	__u64 *known = bpf_map_lookup_elem(&uses, &use);
	if (known)
		*known = id;
	else
		bpf_map_update_elem(&uses, &use, &id, BPF_ANY);
}

/* nfs_initiate_read and nfs_initiate_write. One process may flush another's pages, and that makes them no more its own. */
SEC("raw_tp")
int rackscope_start(struct bpf_raw_tracepoint_args *context)
{
	struct nfs_pgio_header *header = (void *)context->args[0];
	struct task_struct *task = (void *)bpf_get_current_task();
	void *files = BPF_CORE_READ(task, files);
	if (files == BPF_CORE_READ(header, args.lock_context, lockowner))
		note_use(task, files, BPF_CORE_READ(header, inode));
	return 0;
}

/* writeback_dirty_folio, on any file system: the only time that a buffered write is sure to be in its own process. */
SEC("raw_tp")
int rackscope_dirty(struct bpf_raw_tracepoint_args *context)
{
	struct inode *inode = BPF_CORE_READ((struct address_space *)context->args[1], host);
	if (BPF_CORE_READ(inode, i_sb, s_magic) != NFS_SUPER_MAGIC)
		return 0;
	struct task_struct *task = (void *)bpf_get_current_task();
	note_use(task, BPF_CORE_READ(task, files), inode);
	return 0;
}

/* xprt_transmit. The kernel keeps only the time of the last try. */
SEC("raw_tp")
int rackscope_xmit(struct bpf_raw_tracepoint_args *context)
{
	__u64 call = context->args[0];
	if (!(int)context->args[1])
		return 0;
	__s64 sent_ns = BPF_CORE_READ((struct rpc_rqst *)call, rq_xtime);
	bpf_map_update_elem(&first_sent, &call, &sent_ns, BPF_NOEXIST);
	return 0;
}

/* False where it is not NFS's port, whose bytes are the only ones that the ports' hooks call NFS. */
INLINE int read_server(struct rpc_rqst *call, __u32 *server)
{
	struct {
		__u16 family, port;
		__u32 v4, v6[4];
	} address;
	struct rpc_xprt *transport = BPF_CORE_READ(call, rq_xprt);
	if (bpf_core_read(&address, sizeof(address), &transport->addr) || address.port != bpf_htons(NFS_PORT))
		return 0;
	if (address.family == AF_INET) {
		server[2] = bpf_htonl(0xffff);
		server[3] = address.v4;
	} else {
		__builtin_memcpy(server, address.v6, sizeof(address.v6));
	}
	return 1;
}

INLINE __s64 first_sent_ns(struct rpc_task *task, struct rpc_rqst *call)
{
	__u64 key = (__u64)call;
	__s64 *noted = bpf_map_lookup_elem(&first_sent, &key), noted_ns = noted ? *noted : 0;
	if (noted)
		bpf_map_delete_elem(&first_sent, &key);
	return noted && noted_ns >= BPF_CORE_READ(task, tk_start) ? noted_ns : BPF_CORE_READ(call, rq_xtime);
}

INLINE enum nfs_kind find_cause(struct rpc_task *task, struct nfs_request *request)
{
	/* The task of a read or write lies within its own header. */
	struct nfs_pgio_header *header = BPF_CORE_READ(task, tk_calldata);
	if (&header->task != task)
		return NFS_OTHER;
	struct inode *inode = BPF_CORE_READ(header, inode);
	struct super_block *volume = BPF_CORE_READ(inode, i_sb);
	if (BPF_CORE_READ(volume, s_magic) != NFS_SUPER_MAGIC)
		return NFS_OTHER;
	request->device = BPF_CORE_READ(volume, s_dev);
	struct nfs_use use = { (__u64)BPF_CORE_READ(header, args.lock_context, lockowner), (__u64)inode, state.session };
	__u64 *id = bpf_map_lookup_elem(&uses, &use);
	if (id && bpf_map_lookup_elem(&callers, id)) {
		request->who = *id;
		return NFS_OF_CALLER;
	}
	request->who = BPF_CORE_READ(header, cred, uid.val);
	return NFS_OF_USER;
}

/* rpc_task_end. */
SEC("raw_tp")
int rackscope_end(struct bpf_raw_tracepoint_args *context)
{
	struct rpc_task *task = (void *)context->args[0];
	struct rpc_rqst *call = BPF_CORE_READ(task, tk_rqstp);
	struct nfs_request request = {};
	if (!call || !read_server(call, request.server))
		return 0;
	request.ended_ns = bpf_ktime_get_ns();
	request.took_us = (request.ended_ns - first_sent_ns(task, call)) / 1000;
	request.sent_bytes = BPF_CORE_READ(call, rq_xmit_bytes_sent);
	request.received_bytes = BPF_CORE_READ(call, rq_reply_bytes_recvd);
	/* Some room is left over, for the CPUs that are between this check and the addition. */
	if (!request.sent_bytes || state.ring.head - state.ring.tail >= NFS_REQUESTS - 1024)
		return 0;
	enum nfs_kind kind = find_cause(task, &request);
	__u32 place = __sync_fetch_and_add(&state.ring.head, 1) % NFS_REQUESTS;
	struct nfs_request *entry = bpf_map_lookup_elem(&requests, &place);
	if (entry) {
		*entry = request;
		__sync_lock_test_and_set(&entry->kind, kind);
	}
	return 0;
}

/* Never used here. It puts the constants that the reader needs into BTF. */
const volatile struct {
	enum nfs_limit limit;
	enum nfs_kind kind;
} constants;

char LICENSE[] SEC("license") = "Dual BSD/GPL";
