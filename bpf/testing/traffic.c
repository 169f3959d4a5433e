/* For the tests: the sockets and devices that Node cannot drive, in a program that starts fast under emulation. */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/if_packet.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <netdb.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TCX_INGRESS 46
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
	int fd = MUST(socket(found->ai_family, type, 0));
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
	} else if (!strcmp(verb, "spread") && count == 6) {
		spread(words + 2);
	} else if (!strcmp(verb, "inject") && count == 4) {
		inject(words[2], words[3]);
	} else if (!strcmp(verb, "attached") && count == 4) {
		int on_cgroup = count_attached(MUST(open(words[3], O_RDONLY)), BPF_CGROUP_INET_INGRESS);
		printf("%d\n", on_cgroup + count_attached(if_nametoindex(words[2]), TCX_INGRESS));
	} else {
		errx(2, "unknown command");
	}
}
