/* An event-driven server in the style of systems C: intrusive lists, a timer heap, callbacks with `void *`, base
 * structs, unions, bit-fields, flexible arrays, tables of globals and thread-local counters. */
#include "trace.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

enum { SESSIONS = 48, BUCKETS = 16, ROUTES = 12, WINDOW = 8 };

struct link {
	struct link *next, *previous;
};

struct timer {
	uint64_t deadline;
	unsigned position;
	void (*expire)(struct timer *timer, void *context);
	void *context;
};

enum message_kind { MESSAGE_DATA, MESSAGE_ACK, MESSAGE_PING, MESSAGE_RESIZE, MESSAGE_ROUTE, MESSAGE_KINDS };

struct message {
	struct link queued;
	uint32_t session_id;
	uint8_t kind, urgent : 1, retries : 3;
	union {
		struct {
			uint32_t sequence, window;
		} ack;
		double sent_at;
		struct route *route;
	} body;
	uint16_t length;
	unsigned char payload[];
};

struct endpoint {
	const struct transport *transport;
	atomic_int references;
	uint32_t id;
	struct endpoint *bucket_next;
};

struct transport {
	int (*receive)(struct endpoint *endpoint, struct message *message);
	unsigned header_size;
};

struct segment {
	uint32_t sequence;
	uint16_t length, acknowledged;
	float round_trip;
};

struct stream {
	struct endpoint endpoint;
	struct link recent;
	unsigned is_open : 1, is_congested : 1, scale : 4, backoff : 6;
	struct timer idle;
	uint32_t next_sequence, checksum;
	struct segment window[WINDOW];
	struct route *route;
};

struct datagrams {
	struct endpoint endpoint;
	uint64_t packets, bytes;
	double jitter;
};

struct route {
	uint32_t prefix, mask;
	float load, weight, decay;
	struct route *left, *right;
};

struct server {
	uint64_t now;
	struct link inbox, recent;
	struct endpoint *buckets[BUCKETS];
	struct timer **heap;
	unsigned timer_count;
	struct route *routes, *root;
};

struct kind_totals {
	uint64_t messages, bytes;
	uint32_t longest;
};

struct worker_totals {
	uint64_t lookups, probes, expiries;
};

struct kind_totals totals_by_kind[MESSAGE_KINDS];
_Thread_local struct worker_totals worker;
static uint32_t seed = 1;

static uint32_t random_below(uint32_t limit)
{
	seed = seed * 1664525 + 1013904223;
	return (seed >> 8) % limit;
}

static void link_append(struct link *list, struct link *link)
{
	*link = (struct link){list, list->previous};
	list->previous->next = link;
	list->previous = link;
}

static void link_remove(struct link *link)
{
	link->previous->next = link->next;
	link->next->previous = link->previous;
}

static void timer_postpone(struct server *server, struct timer *timer, uint64_t deadline)
{
	unsigned at = timer->position;
	timer->deadline = deadline;
	for (unsigned child; (child = 2 * at + 1) < server->timer_count; at = child) {
		child += child + 1 < server->timer_count &&
		         server->heap[child + 1]->deadline < server->heap[child]->deadline;
		if (server->heap[child]->deadline >= deadline)
			break;
		server->heap[at] = server->heap[child];
		server->heap[at]->position = at;
	}
	server->heap[at] = timer;
	timer->position = at;
}

static void stream_idle(struct timer *timer, void *context)
{
	struct server *server = context;
	struct stream *stream = CONTAINER_OF(timer, struct stream, idle);
	stream->backoff = (stream->backoff + 1) % 8;
	for (const struct segment *segment = stream->window; segment < stream->window + WINDOW; segment++)
		if (!segment->acknowledged && segment->length)
			stream->is_congested = 1;
	timer_postpone(server, timer, server->now + 5 + stream->backoff);
}

static struct route *route_find(struct route *route, uint32_t address)
{
	while (route && (address & route->mask) != route->prefix)
		route = address < route->prefix ? route->left : route->right;
	return route;
}

static void stream_acknowledge(struct stream *stream, uint32_t sequence)
{
	for (int i = 0; i < WINDOW; i++) {
		if (stream->window[i].sequence <= sequence && !stream->window[i].acknowledged) {
			stream->window[i].acknowledged = 1;
			stream->window[i].round_trip *= 0.875F;
		}
	}
}

static int stream_receive(struct endpoint *endpoint, struct message *message)
{
	struct stream *stream = (struct stream *)endpoint;
	if (!stream->is_open)
		abort();
	switch (message->kind) {
	case MESSAGE_DATA:
		for (const unsigned char *byte = message->payload; byte < message->payload + message->length;)
			stream->checksum = stream->checksum * 31 + *byte++;
		stream->window[stream->next_sequence % WINDOW] =
			(struct segment){stream->next_sequence, message->length, 0, 1};
		stream->next_sequence++;
		break;
	case MESSAGE_ACK:
		stream_acknowledge(stream, message->body.ack.sequence);
		break;
	case MESSAGE_PING:
		stream->window[0].round_trip += (float)message->body.sent_at;
		break;
	case MESSAGE_RESIZE:
		stream->scale = message->body.ack.window;
		stream->is_congested = message->urgent;
		break;
	case MESSAGE_ROUTE:
		stream->route = message->body.route;
		break;
	default:
		return -1;
	}
	if (stream->route)
		stream->route->load += (float)message->length;
	return 1;
}

static int datagrams_receive(struct endpoint *endpoint, struct message *message)
{
	((struct datagrams *)endpoint)->packets++;
	((struct datagrams *)endpoint)->bytes += message->length + endpoint->transport->header_size;
	if (message->kind == MESSAGE_PING)
		((struct datagrams *)endpoint)->jitter += message->body.sent_at / 16;
	return 0;
}

static const struct transport transports[] = {{stream_receive, 20}, {datagrams_receive, 8}};

static struct endpoint *endpoint_get(struct server *server, uint32_t id)
{
	worker.lookups++;
	struct endpoint *endpoint = server->buckets[id % BUCKETS];
	for (; endpoint->id != id; endpoint = endpoint->bucket_next)
		worker.probes++;
	atomic_fetch_add(&endpoint->references, 1);
	return endpoint;
}

static void post_message(struct server *server)
{
	uint16_t length = (uint16_t)random_below(12);
	struct message *message = malloc(sizeof(*message) + length);
	TRACK_SIZED(struct message, message, sizeof(*message) + length, 1, "server.inbox");
	*message = (struct message){.session_id = random_below(SESSIONS),
	                            .kind = (uint8_t)random_below(MESSAGE_KINDS),
	                            .urgent = length & 1,
	                            .length = length};
	for (uint16_t i = 0; i < length; i++)
		message->payload[i] = (unsigned char)(i * 7);
	if (message->kind == MESSAGE_ROUTE)
		message->body.route = route_find(server->root, random_below(ROUTES << 8));
	else if (message->kind == MESSAGE_PING)
		message->body.sent_at = (double)server->now;
	else
		message->body.ack.sequence = message->body.ack.window = random_below(16);
	link_append(&server->inbox, &message->queued);
}

static void deliver(struct server *server, struct message *message)
{
	struct kind_totals *totals = &totals_by_kind[message->kind];
	totals->messages++;
	totals->bytes += message->length;
	if (message->length > totals->longest)
		totals->longest = message->length;
	struct endpoint *endpoint = endpoint_get(server, message->session_id);
	if (endpoint->transport->receive(endpoint, message) > 0) {
		struct stream *stream = CONTAINER_OF(endpoint, struct stream, endpoint);
		link_remove(&stream->recent);
		link_append(&server->recent, &stream->recent);
		timer_postpone(server, &stream->idle, server->now + 12);
	}
	atomic_fetch_sub(&endpoint->references, 1);
}

static int by_load(const void *left, const void *right)
{
	const struct route *a = *(struct route *const *)left, *b = *(struct route *const *)right;
	return (a->load > b->load) - (a->load < b->load);
}

static void rebalance(struct server *server)
{
	struct route *order[ROUTES];
	for (int i = 0; i < ROUTES; i++) {
		server->routes[i].load *= server->routes[i].decay;
		order[i] = &server->routes[i];
	}
	qsort(order, ROUTES, sizeof(struct route *), by_load);
	order[0]->weight += 1;
	for (struct link *link = server->recent.next; link != &server->recent; link = link->next)
		if (CONTAINER_OF(link, struct stream, recent)->is_congested)
			CONTAINER_OF(link, struct stream, recent)->route = order[0];
}

static void serve(struct server *server)
{
	server->now++;
	for (int i = 0; i < 16; i++)
		post_message(server);
	for (struct link *link = server->inbox.next, *next; link != &server->inbox; link = next) {
		next = link->next;
		link_remove(link);
		deliver(server, CONTAINER_OF(link, struct message, queued));
		free(CONTAINER_OF(link, struct message, queued));
	}
	for (; server->heap[0]->deadline <= server->now; worker.expiries++)
		server->heap[0]->expire(server->heap[0], server->heap[0]->context);
	rebalance(server);
}

static struct route *route_tree(struct route *routes, uint32_t first, uint32_t end)
{
	if (first == end)
		return NULL;
	uint32_t middle = (first + end) / 2;
	routes[middle] = (struct route){middle << 8,
	                                ~0xffU,
	                                0,
	                                1,
	                                0.9F,
	                                route_tree(routes, first, middle),
	                                route_tree(routes, middle + 1, end)};
	return &routes[middle];
}

static struct endpoint *new_endpoint(struct server *server, uint32_t id)
{
	if (id % 4 == 0) {
		struct datagrams *datagrams = calloc(1, sizeof(*datagrams));
		TRACK_OWNED(struct datagrams, datagrams, 1, "server.buckets");
		datagrams->endpoint.transport = &transports[1];
		return &datagrams->endpoint;
	}
	struct stream *stream = malloc(sizeof(*stream));
	TRACK_OWNED(struct stream, stream, 1, "server.buckets server.recent server.heap");
	*stream = (struct stream){{transports}, .is_open = 1, .idle = {4, server->timer_count, stream_idle, server}};
	server->heap[server->timer_count++] = &stream->idle;
	link_append(&server->recent, &stream->recent);
	return &stream->endpoint;
}

int main(void)
{
	static struct server *volatile running;
	struct server *server = running = malloc(sizeof(*server));
	*server = (struct server){.inbox = {&server->inbox, &server->inbox},
	                          .recent = {&server->recent, &server->recent},
	                          .heap = calloc(SESSIONS, sizeof(struct timer *)),
	                          .routes = calloc(ROUTES, sizeof(struct route))};
	server->root = route_tree(server->routes, 0, ROUTES);
	for (uint32_t id = 0; id < SESSIONS; id++) {
		struct endpoint *endpoint = new_endpoint(server, id);
		endpoint->id = id;
		endpoint->bucket_next = server->buckets[id % BUCKETS];
		server->buckets[id % BUCKETS] = endpoint;
	}
	TRACK(struct server, server, 1);
	TRACK_OWNED(struct route, server->routes, ROUTES, "server.routes server.root stream.route message.body");
	TRACK_DATA(server->heap, SESSIONS * sizeof(struct timer *), "server.heap");
	TRACK(struct transport, transports, 2);
	TRACK(struct kind_totals, totals_by_kind, MESSAGE_KINDS);
	TRACK(struct worker_totals, &worker, 1);
	while (trace_round())
		serve(running);
	return 0;
}
