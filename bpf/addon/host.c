/* What Node cannot ask of the host. */
#include "values.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/timex.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define CLOCK_TRIES 5

/* An abstract socket's name belongs to one process in a network namespace, and is freed when that process dies. */
EXPORT(claimName)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	to_text(call, call->arguments[0], address.sun_path + 1, sizeof(address.sun_path) - 1);
	if (call->failed)
		return NULL;
	int holder = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (holder < 0)
		return fail(call, errno);
	socklen_t length = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1);
	if (bind(holder, (struct sockaddr *)&address, length) == 0)
		return number(call, holder);
	int error = errno;
	close(holder);
	return fail(call, error);
}

/* By ioctl, as /sys may show another network namespace than this process's. */
EXPORT(describeLink)
{
	char name[IFNAMSIZ + 1];
	to_text(call, call->arguments[0], name, sizeof(name));
	if (call->failed)
		return NULL;
	struct ifreq index = {};
	memcpy(index.ifr_name, name, strlen(name));
	struct ifreq hardware = index, mtu = index;
	int asker = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (asker < 0)
		return fail(call, errno);
	bool failed = ioctl(asker, SIOCGIFINDEX, &index) || ioctl(asker, SIOCGIFHWADDR, &hardware) ||
		      ioctl(asker, SIOCGIFMTU, &mtu);
	int error = errno;
	close(asker);
	if (failed)
		return fail(call, error);
	napi_value link = new_object(call);
	set(call, link, "ifindex", number(call, index.ifr_ifindex));
	set(call, link, "hardwareType", number(call, hardware.ifr_hwaddr.sa_family));
	set(call, link, "mtuBytes", number(call, mtu.ifr_mtu));
	return link;
}

static struct rtattr *find_attribute(struct rtattr *attribute, int length, unsigned short type)
{
	for (; RTA_OK(attribute, length); attribute = RTA_NEXT(attribute, length))
		if ((attribute->rta_type & NLA_TYPE_MASK) == type)
			return attribute;
	return NULL;
}

/* Null for a device of no kind, as hardware is. */
static napi_value link_of(struct call *call, struct nlmsghdr *message)
{
	struct ifinfomsg *head = NLMSG_DATA(message);
	struct rtattr *name = find_attribute(IFLA_RTA(head), IFLA_PAYLOAD(message), IFLA_IFNAME);
	struct rtattr *info = find_attribute(IFLA_RTA(head), IFLA_PAYLOAD(message), IFLA_LINKINFO);
	struct rtattr *kind = info ? find_attribute(RTA_DATA(info), RTA_PAYLOAD(info), IFLA_INFO_KIND) : NULL;
	if (!name || !kind)
		return NULL;
	napi_value link = new_object(call);
	set(call, link, "name", text(call, RTA_DATA(name)));
	set(call, link, "kind", text(call, RTA_DATA(kind)));
	set(call, link, "ifindex", number(call, head->ifi_index));
	set(call, link, "hardwareType", number(call, head->ifi_type));
	set(call, link, "flags", number(call, head->ifi_flags));
	return link;
}

/* Only netlink tells a device's kind. */
EXPORT(listLinks)
{
	struct {
		struct nlmsghdr head;
		struct ifinfomsg link;
	} request = { .head = { sizeof(request), RTM_GETLINK, NLM_F_REQUEST | NLM_F_DUMP } };
	int asker = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	if (asker < 0)
		return fail(call, errno);
	uint32_t answer[8192], count = 0;
	napi_value links = NULL;
	napi_create_array(call->env, &links);
	int length = send(asker, &request, sizeof(request), 0);
	for (bool done = false; !done && length >= 0;) {
		int left = length = recv(asker, answer, sizeof(answer), 0);
		for (struct nlmsghdr *message = (void *)answer; NLMSG_OK(message, left); message = NLMSG_NEXT(message, left)) {
			done = message->nlmsg_type != RTM_NEWLINK;
			napi_value link = done ? NULL : link_of(call, message);
			if (link)
				napi_set_element(call->env, links, count++, link);
		}
	}
	int error = errno;
	close(asker);
	return length < 0 ? fail(call, error) : links;
}

static uint64_t now_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

EXPORT(readClocks)
{
	/* The tightest of a few readings, as the process can be preempted between two clocks. */
	uint64_t realtime_ns = 0, monotonic_ns = 0, raw_ns = 0, tightest_ns = UINT64_MAX;
	for (int i = 0; i < CLOCK_TRIES; i++) {
		uint64_t before = now_ns(CLOCK_MONOTONIC), realtime = now_ns(CLOCK_REALTIME);
		uint64_t raw = now_ns(CLOCK_MONOTONIC_RAW), spread = now_ns(CLOCK_MONOTONIC) - before;
		if (spread < tightest_ns) {
			tightest_ns = spread;
			realtime_ns = realtime;
			monotonic_ns = before + spread / 2;
			raw_ns = raw;
		}
	}
	/* A sandbox may forbid even this read-only call. The clock then counts as unsynchronised. */
	struct timex discipline = { .maxerror = 16000000, .esterror = 16000000 };
	int state = adjtimex(&discipline);
	napi_value clocks = new_object(call), synchronised = NULL;
	napi_get_boolean(call->env, state >= 0 && state != TIME_ERROR, &synchronised);
	set(call, clocks, "realtimeNs", bigint(call, realtime_ns));
	set(call, clocks, "monotonicNs", bigint(call, monotonic_ns));
	set(call, clocks, "rawNs", bigint(call, raw_ns));
	set(call, clocks, "synchronised", synchronised);
	set(call, clocks, "maxErrorUs", number(call, discipline.maxerror));
	set(call, clocks, "estimatedErrorUs", number(call, discipline.esterror));
	return clocks;
}
