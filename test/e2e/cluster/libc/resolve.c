// Looks a name up with the C library that it is linked with. Its commands are those of the Go client.
#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <netdb.h>
#include <resolv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void fail(const char *why) {
	fprintf(stderr, "%s\n", why);
	exit(1);
}

static void check(int status) {
	if (status != 0) fail(status == EAI_NONAME ? "no such host" : gai_strerror(status));
}

static struct addrinfo *lookup(const char *name) {
	struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;
	check(getaddrinfo(name, NULL, &hints, &found));
	return found;
}

static void print_name(const struct addrinfo *address, int flags) {
	char text[NS_MAXDNAME];
	check(getnameinfo(address->ai_addr, address->ai_addrlen, text, sizeof text, NULL, 0, flags));
	puts(text);
}

static void print_services(const char *name) {
	unsigned char reply[4096];
	char target[NS_MAXDNAME];
	ns_msg message;
	ns_rr record;
	int size = res_query(name, ns_c_in, ns_t_srv, reply, sizeof reply);
	if (size < 0 || ns_initparse(reply, size, &message) < 0) fail("no SRV records");
	for (int i = 0; i < ns_msg_count(message, ns_s_an); i++) {
		if (ns_parserr(&message, ns_s_an, i, &record) < 0) fail("bad record");
		const unsigned char *data = ns_rr_rdata(record); // Priority, weight, port, target.
		if (dn_expand(reply, reply + size, data + 6, target, sizeof target) < 0) fail("bad target");
		printf("%s:%u\n", target, ns_get16(data + 4));
	}
}

static long long nanoseconds(void) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(int argc, char **argv) {
	if (argc == 3 && strcmp(argv[1], "host") == 0) {
		for (struct addrinfo *a = lookup(argv[2]); a != NULL; a = a->ai_next) print_name(a, NI_NUMERICHOST);
	} else if (argc == 3 && strcmp(argv[1], "ptr") == 0) {
		print_name(lookup(argv[2]), NI_NAMEREQD);
	} else if (argc == 3 && strcmp(argv[1], "srv") == 0) {
		print_services(argv[2]);
	} else if (argc == 4 && strcmp(argv[1], "time") == 0) {
		long long began = nanoseconds();
		for (int left = atoi(argv[3]); left > 0; left--) freeaddrinfo(lookup(argv[2]));
		printf("%lldns\n", nanoseconds() - began);
	} else {
		fail("usage: host NAME | ptr ADDRESS | srv NAME | time NAME COUNT");
	}
	return 0;
}
