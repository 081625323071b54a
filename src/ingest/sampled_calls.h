/* What the calls that a sample was taken in add to its site. Samples note their nearest calls while they are counted;
 * each distinct pair of a site and calls is then followed once. */
#pragma once
#include "ingest/ingest.h"
#include "typeflow/tracing/tracer.h"

struct sampled_calls;

struct sampled_calls *sampled_calls_new(struct typeflow *typeflow, unsigned worker_count);
/* One that has samples. */
void sampled_calls_add_image(struct sampled_calls *calls, struct image *image);
void sampled_calls_free(struct sampled_calls *calls);
struct tracer *sampled_calls_tracer(struct sampled_calls *calls, unsigned worker);

/* A key for the sample's nearest calls, or 0 where it shows none. Thread-safe. */
uint64_t sampled_calls_note(struct sampled_calls *calls, const struct located_sample *located);

struct site_in_calls {
	struct live_site *site;
	uint64_t key;
	bool is_exact; /* Its answer comes from the sampled address, and stays. */
};

/* Improves each site's answer, owner and own line by its calls. */
void sampled_calls_follow(struct sampled_calls *calls, const struct site_in_calls *sites, size_t count,
                          const struct workers *workers);
/* False where the code at the address is all a library's. */
bool own_place_at(struct image *image, link_addr address, struct own_place *place);
