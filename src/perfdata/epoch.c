#include "perfdata/epoch.h"

#include "perfdata/recording.h"

struct epoch epoch_numbered(struct change_order changes, uint32_t version)
{
	return (struct epoch){version, version ? changes.items[version - 1]->moment : (struct moment){0},
	                      version < changes.count ? changes.items[version]->moment
	                                              : (struct moment){UINT64_MAX, UINT64_MAX}};
}

struct epoch epoch_at(struct change_order changes, struct moment moment)
{
	size_t low = 0, high = changes.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (moment_before(moment, changes.items[middle]->moment))
			high = middle;
		else
			low = middle + 1;
	}
	return epoch_numbered(changes, (uint32_t)low);
}
