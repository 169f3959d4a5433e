/* An account is what bytes are charged to: an owner, a peer, a port and a site. It lasts for one epoch. */
#pragma once

#include "sockets.h"

/* A flow that has carried this much may have been handed on, so the reader is shown its socket and looks for its holder. */
enum weight { LIGHT, BUSY, HEAVY };
#define BUSY_BYTES (32 * 1024)
#define HEAVY_BYTES (16 * 1024 * 1024)

/* Slot 0 of each bank is never written, so it reads as an overflow. */
enum owner_kind { OWNER_OVERFLOW, OWNER_NOBODY, OWNER_SOCKET, OWNER_KERNEL };

/* What tells one account from another. */
struct identity {
	struct creator creator;
	u64 cgroup_id;
	/* 0 unless the account is for one socket. */
	u64 cookie;
	/* 0 where the table was too full to tell peers apart. */
	struct address peer;
	u16 site;
	u8 port, kind, service;
	/* It holds what a socket exchanged with another site, whether or not that crossed a port. */
	u8 offered;
	u16 unused;
};

struct account {
	struct identity identity;
	u64 created_ns;
	struct socket_address address;
	u32 weight;
	struct lineage lineage;
};

/* An account's number is bank × SLOTS + slot. */
SHARED_ARRAY(accounts, struct account, 2 * SLOTS);
/* From the hash of an identity and an epoch. An entry that is pushed out early only costs its owner a second account. */
LRU_TABLE(account_index, u64, u32, 4 * SLOTS);

/* Ingress, then egress. The ledger's counters are never cleared: the reader takes differences, and so loses nothing. */
struct account_total {
	u64 bytes[2];
};
PER_CPU_ARRAY(account_totals, struct account_total, 2 * SLOTS);

/* The caller fills in the peer, site and port, and the fields after the identity. */
struct claim {
	struct identity identity;
	/* Its key in `sockets`. It becomes 0 where that has no such socket. */
	u32 socket;
	u32 epoch, weight;
};

INLINE enum weight weight_of(u32 bytes)
{
	return bytes >= HEAVY_BYTES ? HEAVY : bytes >= BUSY_BYTES ? BUSY : LIGHT;
}

/* The identity's account, or a new one if fewer than `limit` are taken, or 0. */
VERIFIED_ONCE int claim_account(struct claim *claim, u32 limit)
{
	if (!claim)
		return 0;
	u64 hash = state.seed ^ claim->epoch, *words = (u64 *)&claim->identity;
#pragma unroll
	for (u32 word = 0; word < sizeof(claim->identity) / sizeof(*words); word++)
		hash = scramble(hash) ^ words[word];
	u32 *known = bpf_map_lookup_elem(&account_index, &hash);
	if (known)
		return *known;

	u32 bank = claim->epoch & 1;
	if (state.next_slot[bank] >= limit)
		return 0;
	u32 slot = __sync_fetch_and_add(&state.next_slot[bank], 1), number = bank * SLOTS + slot;
	struct account *account = slot < SLOTS ? element(&accounts, number) : 0;
	if (!account)
		return 0;
	account->identity = claim->identity;
	account->weight = claim->weight;
	u32 key = claim->socket;
	struct socket *socket = bpf_map_lookup_elem(&sockets, &key);
	if (socket) {
		account->created_ns = socket->note.created_ns;
		account->address = socket->address;
		if (claim->identity.cookie != socket->cookie)
			account->address.remote_port = 0;
		struct lineage *lineage = bpf_map_lookup_elem(&lineages, &socket->cgroup_id);
		if (lineage)
			account->lineage = *lineage;
		else
			account->lineage.ids[0] = 0;
	}
	bpf_map_update_elem(&account_index, &hash, &number, BPF_ANY);
	return number;
}

/* Says who owns the socket, and gives the limit for an account of the socket's own, or 0 where it needs none. */
VERIFIED_ONCE int name_owner(struct claim *claim)
{
	if (!claim)
		return 0;
	struct identity *identity = &claim->identity;
	u32 key = claim->socket;
	struct socket *socket = key ? bpf_map_lookup_elem(&sockets, &key) : 0;
	if (!socket) {
		claim->socket = 0;
		identity->kind = OWNER_NOBODY;
		return 0;
	}
	identity->service = socket->service;
	identity->kind = socket->service ? OWNER_KERNEL : OWNER_SOCKET;
	if (socket->service)
		return 0;
	identity->cgroup_id = socket->cgroup_id;
	identity->creator.uid = socket->note.creator.uid;
	/* Only the ledger names programs. */
	if (!identity->site || !state.keeps_ledger)
		return 0;
	identity->creator = socket->note.creator;
	if (socket->is_raw || (identity->creator.pid && claim->weight < (identity->creator.uid ? HEAVY : BUSY)))
		return 0;
	identity->cookie = (claim->weight == LIGHT ? socket->note.listener_cookie : 0) ?: socket->cookie;
	return claim->weight == HEAVY ? SLOTS / 2 : SLOTS * 3 / 8;
}

/*
 * As the table fills, detail goes before any bytes go to the overflow: first the peers of traffic that has no owner,
 * then the sockets' own accounts, then all peers, and then the processes.
 */
VERIFIED_ONCE int find_account(struct claim *claim)
{
	if (!claim)
		return 0;
	struct identity *identity = &claim->identity;
	u32 own_limit = name_owner(claim);
	int account = own_limit ? claim_account(claim, own_limit) : 0;
	identity->cookie = 0;
	account = account ?: claim_account(claim, claim->socket ? SLOTS / 2 : SLOTS / 4);
	if (account)
		return account;
	identity->peer = (struct address){};
	account = claim_account(claim, SLOTS * 3 / 4);
	identity->creator.pid = 0;
	account = account ?: claim_account(claim, claim->socket ? SLOTS * 15 / 16 : SLOTS);
	if (account)
		return account;
	*identity = (struct identity){ .site = identity->site, .port = identity->port, .offered = identity->offered };
	return claim_account(claim, SLOTS) ?: (claim->epoch & 1) * SLOTS;
}
