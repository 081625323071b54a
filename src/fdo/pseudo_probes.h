/* Reads .pseudo_probe and .pseudo_probe_desc, which llvm/MC/MCPseudoProbe.h describes. */
#pragma once
#include "base/error.h"
#include "base/vec.h"
#include "elf/elf_file.h"

enum { NO_CALLER = UINT32_MAX };

/* A function's own code, or one inlined copy of it. */
struct probed_function {
	struct span name; /* Empty where the binary does not describe it. */
	uint64_t checksum;
	uint32_t caller, call_probe; /* An earlier function or NO_CALLER, and the id of the call in it. */
};

struct pseudo_probe {
	link_addr address;
	uint32_t function, id, discriminator;
	bool is_call;
};

struct pseudo_probes {
	VEC(struct probed_function) functions;
	VEC(struct pseudo_probe) probes; /* By address. */
	size_t unplaced;                 /* Probes left out because several functions have their function's name. */
};

struct probe_sections {
	const char *path; /* For messages. */
	struct span probes, descriptions;
	struct elf_symbols symbols;
};

#define AUTO_PSEUDO_PROBES CLEANUP(pseudo_probes_free)

/* `probes` starts as zeros, and points into the sections. */
MUST_CHECK struct error *pseudo_probes_parse(const struct probe_sections *sections, struct pseudo_probes *probes);
void pseudo_probes_free(struct pseudo_probes *probes);
