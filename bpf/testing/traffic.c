/* For the tests: the sockets and devices that Node cannot drive, in a program that starts fast under emulation. */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/if_packet.h>
#include <linux/if_tun.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TCX_INGRESS 46
#define MPTCP 262
#define MAX_FLOWS 512
#define MUST(call) ({ long outcome = (call); if (outcome < 0) err(1, #call); outcome; })

static char buffer[1 << 17];

/* Says that it is ready, and waits for a line or for the test to end. */
static void pause_here(void)
{
	MUST(write(1, "ready\n", 6));
	MUST(read(0, buffer, 1));
}

static int open_socket(const char *address, const char *port, int type, int serve)
{
	struct addrinfo hints = { .ai_socktype = type, .ai_flags = AI_NUMERICHOST }, *found;
	if (getaddrinfo(address, port, &hints, &found))
		errx(1, "bad address %s", address);
	int fd = MUST(socket(found->ai_family, type, type == SOCK_STREAM && getenv("MPTCP") ? MPTCP : 0)), on = 1;
	MUST(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)));
	MUST(setsockopt(fd, SOL_SOCKET, SO_BROADCAST, &on, sizeof(on)));
	MUST(serve ? bind(fd, found->ai_addr, found->ai_addrlen) : connect(fd, found->ai_addr, found->ai_addrlen));
	return fd;
}

static void send_zeros(int fd, long bytes)
{
	while (bytes > 0)
		bytes -= MUST(write(fd, buffer, bytes < (long)sizeof(buffer) ? bytes : (long)sizeof(buffer)));
}

static void drain(int fd)
{
	while (read(fd, buffer, sizeof(buffer)) > 0) {
	}
}

/* Echoes UDP. A TCP client says how much it wants, and gets that once it has sent all its own. */
static void serve(const char *port)
{
	struct pollfd waiting[] = { { open_socket("::", port, SOCK_STREAM, 1), POLLIN, 0 },
				    { open_socket("::", port, SOCK_DGRAM, 1), POLLIN, 0 },
				    { 0, POLLIN, 0 } };
	MUST(listen(waiting[0].fd, 512));
	MUST(write(1, "ready\n", 6));
	signal(SIGPIPE, SIG_IGN);
	while (MUST(poll(waiting, 3, -1)) && !waiting[2].revents) {
		if (waiting[1].revents) {
			struct sockaddr_in6 from;
			socklen_t from_bytes = sizeof(from);
			long bytes = MUST(recvfrom(waiting[1].fd, buffer, sizeof(buffer), 0, (void *)&from, &from_bytes));
			MUST(sendto(waiting[1].fd, buffer, bytes, 0, (void *)&from, from_bytes));
			continue;
		}
		int client = MUST(accept(waiting[0].fd, NULL, NULL));
		long wanted = 0;
		MUST(recv(client, &wanted, sizeof(wanted), MSG_WAITALL));
		/* Any other protocol gets no answer. */
		if (wanted > 0 && wanted < 1 << 30) {
			drain(client);
			send_zeros(client, wanted);
		}
		close(client);
	}
}

static void exchange_tcp(char **words)
{
	long up = atol(words[2]), down = atol(words[3]);
	const char *how = words[4] ?: "";
	int fd = open_socket(words[0], words[1], SOCK_STREAM, 0);
	if (!strcmp(how, "pause"))
		pause_here();
	MUST(write(fd, &down, sizeof(down)));
	if (!strcmp(how, "sendfile")) {
		int file = MUST(memfd_create("payload", 0));
		MUST(ftruncate(file, up));
		while (up > 0)
			up -= MUST(sendfile(fd, file, NULL, up));
	}
	send_zeros(fd, up);
	MUST(shutdown(fd, SHUT_WR));
	drain(fd);
}

static void exchange_udp(char **words)
{
	int fd = open_socket(words[0], words[1], SOCK_DGRAM, 0);
	for (int left = atoi(words[3]); left > 0; left--) {
		MUST(write(fd, buffer, atoi(words[2])));
		MUST(read(fd, buffer, sizeof(buffer)));
	}
}

/* Reads all that reaches a port, by TCP or UDP, and answers nothing. It passes each connection on to `onward`, if any. */
static void sink(const char *port, char **onward)
{
	static struct pollfd waiting[MAX_FLOWS] = { { 0, POLLIN, 0 } };
	waiting[1] = (struct pollfd){ open_socket("::", port, SOCK_STREAM, 1), POLLIN, 0 };
	waiting[2] = (struct pollfd){ open_socket("::", port, SOCK_DGRAM, 1), POLLIN, 0 };
	MUST(listen(waiting[1].fd, MAX_FLOWS));
	MUST(write(1, "ready\n", 6));
	for (int count = 3; MUST(poll(waiting, count, -1)) && !waiting[0].revents;) {
		for (int n = count - 1; n > 1; n--) {
			if (waiting[n].revents && read(waiting[n].fd, buffer, sizeof(buffer)) <= 0 && n > 2) {
				close(waiting[n].fd);
				waiting[n] = waiting[--count];
			}
		}
		if (!waiting[1].revents || count == MAX_FLOWS)
			continue;
		int client = MUST(accept(waiting[1].fd, NULL, NULL));
		if (!*onward) {
			waiting[count++] = (struct pollfd){ client, POLLIN, 0 };
			continue;
		}
		int far = open_socket(onward[0], onward[1], SOCK_STREAM, 0), ends[] = { client, far, client };
		for (int way = 0; way < 2; way++) {
			for (long bytes; (bytes = read(ends[way], buffer, sizeof(buffer))) > 0;)
				MUST(write(ends[way + 1], buffer, bytes));
			MUST(shutdown(ends[way + 1], SHUT_WR));
		}
	}
}

static void await_acknowledgement(int *flows, int count)
{
	for (int n = 0, unsent; n < count; n++)
		while (MUST(ioctl(flows[n], SIOCOUTQ, &unsent)), unsent)
			usleep(5000);
}

/* Opens flows to each port in turn, and then sends as much on all of them at once. It ends when all has arrived. */
static void answer(char **words)
{
	int flows[MAX_FLOWS], count = atoi(words[1]), on = 1, room = 1 << 20, ports = 0;
	while (words[3 + ports])
		ports++;
	for (int n = 0; n < count; n++) {
		flows[n] = open_socket(words[0], words[3 + n % ports], SOCK_STREAM, 0);
		MUST(setsockopt(flows[n], IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
		MUST(setsockopt(flows[n], SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof(room)));
		MUST(write(flows[n], buffer, 1));
	}
	await_acknowledgement(flows, count);
	for (int n = 0; n < count; n++)
		send_zeros(flows[n], atol(words[2]));
	await_acknowledgement(flows, count);
}

/* Sends datagrams that nobody answers, slowly enough for none to be dropped. */
static void tell(char **words)
{
	int fd = open_socket(words[0], words[1], SOCK_DGRAM, 0);
	for (int left = atoi(words[3]); left > 0; left--, usleep(2000))
		while (write(fd, buffer, atoi(words[2])) < 0)
			MUST(errno == ECONNREFUSED ? 0 : -1);
}

/* Sends small datagrams as fast as it can, whatever the answer. */
static void flood(char **words)
{
	int fd = open_socket(words[0], words[1], SOCK_DGRAM, 0);
	for (int left = atoi(words[2]); left > 0; left--)
		send(fd, buffer, 18, 0);
}

/* Has a device hold packets back for half a millisecond, so that GRO has some to join. */
static void coalesce(const char *device)
{
	MUST(unshare(CLONE_NEWNS));
	MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	MUST(mount("sysfs", "/mnt", "sysfs", 0, NULL));
	snprintf(buffer, sizeof(buffer), "/mnt/class/net/%s/gro_flush_timeout", device);
	MUST(write(MUST(open(buffer, O_WRONLY)), "500000", 6));
}

/* Makes cgroups in a folder one after another, as a busy host does. Each exchanges a datagram, and is removed. */
static void churn(char **words)
{
	char folder[4096], path[4200];
	snprintf(path, sizeof(path), "%s/cgroup.procs", words[2]);
	int home = MUST(open(path, O_WRONLY));
	for (int n = 0; n < atoi(words[3]); n++) {
		snprintf(folder, sizeof(folder), "%s/run-%d.service", words[2], n);
		snprintf(path, sizeof(path), "%s/cgroup.procs", folder);
		MUST(mkdir(folder, 0755));
		int members = MUST(open(path, O_WRONLY));
		MUST(write(members, "0", 1));
		int fd = open_socket(words[0], words[1], SOCK_DGRAM, 0);
		MUST(send(fd, buffer, 958, 0));
		MUST(recv(fd, buffer, sizeof(buffer), 0));
		usleep(atoi(words[4]));
		close(fd);
		close(members);
		MUST(write(home, "0", 1));
		MUST(rmdir(folder));
	}
}

/* From each of the cgroups 0, 1, 2... in a folder, exchanges a datagram of that many bytes. */
static void spread(char **words)
{
	for (int n = 0; n < atoi(words[3]); n++) {
		snprintf(buffer, sizeof(buffer), "%s/%d/cgroup.procs", words[2], n);
		int members = MUST(open(buffer, O_WRONLY));
		MUST(write(members, "0", 1));
		int fd = open_socket(words[0], words[1], SOCK_DGRAM, 0);
		MUST(send(fd, buffer, n, 0));
		MUST(recv(fd, buffer, sizeof(buffer), 0));
		close(fd);
		close(members);
	}
}

/* Reads records: a length, a CPU, then a virtio-net header and a frame. Each has passed the hook when this ends. */
static void inject(const char *device, const char *direction)
{
	struct ifreq request = { .ifr_flags = (strncmp(device, "tap", 3) ? IFF_TUN : IFF_TAP) | IFF_NO_PI | IFF_VNET_HDR };
	strncpy(request.ifr_name, device, IFNAMSIZ - 1);
	int fd = MUST(open("/dev/net/tun", O_RDWR)), on = 1;
	MUST(ioctl(fd, TUNSETIFF, &request));
	if (!strcmp(direction, "egress")) {
		struct sockaddr_ll link = { .sll_family = AF_PACKET, .sll_ifindex = if_nametoindex(device) };
		fd = MUST(socket(AF_PACKET, SOCK_RAW, 0));
		MUST(setsockopt(fd, SOL_PACKET, PACKET_VNET_HDR, &on, sizeof(on)));
		MUST(bind(fd, (void *)&link, sizeof(link)));
	}
	cpu_set_t allowed, chosen;
	MUST(sched_getaffinity(0, sizeof(allowed), &allowed));
	unsigned head[2];
	while (fread(head, sizeof(head), 1, stdin) && head[0] <= sizeof(buffer) && fread(buffer, head[0], 1, stdin)) {
		CPU_ZERO(&chosen);
		CPU_SET(head[1], &chosen);
		if (CPU_ISSET(head[1], &allowed))
			MUST(sched_setaffinity(0, sizeof(chosen), &chosen));
		MUST(write(fd, buffer, head[0]));
	}
}

/* `device` is a tap's name, which makes the tap, or a macvtap's file. */
static int open_tap(const char *device)
{
	struct ifreq request = { .ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR };
	strncpy(request.ifr_name, device, IFNAMSIZ - 1);
	int fd = MUST(open(*device == '/' ? device : "/dev/net/tun", O_RDWR));
	MUST(ioctl(fd, TUNSETIFF, &request));
	MUST(ioctl(fd, TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4 | TUN_F_TSO6));
	return fd;
}

/* Does for the network namespace of `pid` what QEMU does for a guest: it carries frames between its eth0 and a tap. */
static void machine(const char *device, const char *pid)
{
	int home = MUST(open("/proc/self/ns/net", O_RDONLY));
	snprintf(buffer, sizeof(buffer), "/proc/%s/ns/net", pid);
	MUST(setns(MUST(open(buffer, O_RDONLY)), CLONE_NEWNET));
	int inner = open_tap("eth0");
	MUST(setns(home, CLONE_NEWNET));
	struct pollfd waiting[] = { { inner, POLLIN, 0 }, { open_tap(device), POLLIN, 0 }, { 0, POLLIN, 0 } };
	MUST(write(1, "ready\n", 6));
	while (MUST(poll(waiting, 3, -1)) && !waiting[2].revents) {
		for (int end = 0; end < 2; end++) {
			long bytes = waiting[end].revents & POLLIN ? read(waiting[end].fd, buffer, sizeof(buffer)) : 0;
			/* A device that is down refuses frames. */
			if (bytes > 0 && write(waiting[1 - end].fd, buffer, bytes) < 0)
				MUST(errno == EIO ? 0 : -1);
		}
	}
}

/* Counts the programs on an ingress hook and on the egress hook after it. A kernel without the hook has none. */
static int count_attached(int target, int ingress_type)
{
	int count = 0;
	for (int type = ingress_type; type < ingress_type + 2; type++) {
		union bpf_attr query;
		memset(&query, 0, sizeof(query));
		query.query.target_fd = target;
		query.query.attach_type = type;
		if (syscall(SYS_bpf, BPF_PROG_QUERY, &query, sizeof(query)) == 0)
			count += query.query.prog_cnt;
	}
	return count;
}

int main(int count, char **words)
{
	const char *verb = count > 1 ? words[1] : "";
	if (!strcmp(verb, "hold-namespace")) {
		MUST(unshare(CLONE_NEWNET));
		pause_here();
	} else if (!strcmp(verb, "serve") && count == 3) {
		serve(words[2]);
	} else if (!strcmp(verb, "tcp") && count >= 6) {
		exchange_tcp(words + 2);
	} else if (!strcmp(verb, "udp") && count == 6) {
		exchange_udp(words + 2);
	} else if (!strcmp(verb, "sink") && count >= 3) {
		sink(words[2], words + 3);
	} else if (!strcmp(verb, "answer") && count >= 6) {
		answer(words + 2);
	} else if (!strcmp(verb, "tell") && count == 6) {
		tell(words + 2);
	} else if (!strcmp(verb, "flood") && count == 5) {
		flood(words + 2);
	} else if (!strcmp(verb, "listen") && count == 3) {
		open_socket("0.0.0.0", words[2], SOCK_DGRAM, 1);
		pause_here();
	} else if (!strcmp(verb, "coalesce") && count == 3) {
		coalesce(words[2]);
	} else if (!strcmp(verb, "churn") && count == 7) {
		churn(words + 2);
	} else if (!strcmp(verb, "spread") && count == 6) {
		spread(words + 2);
	} else if (!strcmp(verb, "inject") && count == 4) {
		inject(words[2], words[3]);
	} else if (!strcmp(verb, "machine") && count == 4) {
		machine(words[2], words[3]);
	} else if (!strcmp(verb, "attached") && count == 4) {
		int on_cgroup = count_attached(MUST(open(words[3], O_RDONLY)), BPF_CGROUP_INET_INGRESS);
		printf("%d\n", on_cgroup + count_attached(if_nametoindex(words[2]), TCX_INGRESS));
	} else {
		errx(2, "unknown command");
	}
}
