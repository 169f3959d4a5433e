/* What an RDMA port does not tell through /sys. */
#include "values.h"

#include <errno.h>
#include <linux/ethtool.h>
#include <linux/netlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

/* The kernel takes no word of how much room there is, and a driver's count can grow between two calls. */
#define MAX_DRIVER_COUNTERS 65536

EXPORT(openRdmaNetlink)
{
	int asker = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_RDMA);
	return asker < 0 ? fail(call, errno) : number(call, asker);
}

/* The coarse clock moves once a jiffy. */
EXPORT(jiffyUs)
{
	struct timespec tick;
	return clock_getres(CLOCK_MONOTONIC_COARSE, &tick) ? fail(call, errno) : number(call, tick.tv_nsec / 1000);
}

static int ask_ethtool(int asker, const char *name, void *request)
{
	struct ifreq about = { .ifr_data = request };
	memcpy(about.ifr_name, name, strlen(name));
	return ioctl(asker, SIOCETHTOOL, &about);
}

static int count_counters(int asker, const char *name)
{
	uint64_t room[4] = {};
	struct ethtool_sset_info *sets = (void *)room;
	sets->cmd = ETHTOOL_GSSET_INFO;
	sets->sset_mask = 1ULL << ETH_SS_STATS;
	if (ask_ethtool(asker, name, sets))
		return -errno;
	return !sets->sset_mask ? 0 : sets->data[0] > MAX_DRIVER_COUNTERS / 2 ? -E2BIG : (int)sets->data[0];
}

static int copy_counters(int asker, const char *name, bool names, struct bytes into)
{
	/* Pages that are never touched cost nothing. */
	void *answer = malloc(sizeof(struct ethtool_gstrings) + MAX_DRIVER_COUNTERS * ETH_GSTRING_LEN);
	if (!answer)
		return -ENOMEM;
	struct ethtool_gstrings *strings = answer;
	struct ethtool_stats *values = answer;
	if (names)
		*strings = (struct ethtool_gstrings){ .cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_STATS };
	else
		*values = (struct ethtool_stats){ .cmd = ETHTOOL_GSTATS };
	int count = ask_ethtool(asker, name, answer) ? -errno : (int)(names ? strings->len : values->n_stats);
	size_t length = count < 0 ? 0 : count * (names ? ETH_GSTRING_LEN : sizeof(uint64_t));
	memcpy(into.data, names ? (void *)strings->data : (void *)values->data, length < into.length ? length : into.length);
	free(answer);
	return count;
}

EXPORT(readDriverCounters)
{
	char name[IFNAMSIZ + 1];
	to_text(call, call->arguments[0], name, sizeof(name));
	bool names = to_u32(call, call->arguments[1]);
	struct bytes into = to_bytes(call, call->arguments[2]);
	if (call->failed)
		return NULL;
	int asker = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (asker < 0)
		return fail(call, errno);
	int count = count_counters(asker, name);
	if (count > 0 && into.length > 0)
		count = copy_counters(asker, name, names, into);
	close(asker);
	return result(call, count);
}
