#include "base/tar.h"

#include <string.h>
#include <tar.h>

enum { BLOCK_SIZE = 512, LONG_NAME_TYPE = 'L', LONG_TARGET_TYPE = 'K' };

struct header {
	char name[100], mode[8], user[8], group[8], size[12], time[12], checksum[8], type, target[100], magic[8];
	char unused[247];
};

_Static_assert(sizeof(struct header) == BLOCK_SIZE, "a header is one block");

/* In octal, or where that does not fit in base 256. */
static void put_number(char *field, size_t size, uint64_t number)
{
	bool fits = !(number >> 3 * (size - 1));
	for (size_t place = size - fits; place--; number >>= fits ? 3 : 8)
		field[place] = (char)(fits ? '0' + number % 8 : place ? number % 256 : 0x80);
}

static void put_entry(FILE *out, char type, const char *name, const char *target, unsigned mode, struct span contents)
{
	static const char zeros[BLOCK_SIZE];
	struct header header = {.checksum = "        ", .type = type, .magic = "ustar  "};
	if (strlen(name) >= sizeof(header.name))
		put_entry(out, LONG_NAME_TYPE, "././@LongLink", "", 0,
		          (struct span){(const uint8_t *)name, strlen(name) + 1});
	if (strlen(target) >= sizeof(header.target))
		put_entry(out, LONG_TARGET_TYPE, "././@LongLink", "", 0,
		          (struct span){(const uint8_t *)target, strlen(target) + 1});
	memcpy(header.name, name, strnlen(name, sizeof(header.name) - 1));
	memcpy(header.target, target, strnlen(target, sizeof(header.target) - 1));
	put_number(header.mode, sizeof(header.mode), mode);
	put_number(header.user, sizeof(header.user), 0);
	put_number(header.group, sizeof(header.group), 0);
	put_number(header.size, sizeof(header.size), contents.size);
	put_number(header.time, sizeof(header.time), 1); /* tar warns of a time of 0. */
	unsigned sum = 0;
	for (size_t i = 0; i < sizeof(header); i++)
		sum += ((const uint8_t *)&header)[i];
	snprintf(header.checksum, sizeof(header.checksum), "%06o", sum);
	fwrite(&header, sizeof(header), 1, out);
	if (contents.size)
		fwrite(contents.bytes, 1, contents.size, out);
	fwrite(zeros, 1, -contents.size % BLOCK_SIZE, out);
}

void tar_add_file(FILE *out, const char *name, unsigned mode, struct span contents)
{
	put_entry(out, REGTYPE, name, "", mode, contents);
}

void tar_add_link(FILE *out, const char *name, const char *target)
{
	put_entry(out, SYMTYPE, name, target, 0777, (struct span){0});
}

void tar_end(FILE *out)
{
	static const char zeros[2 * BLOCK_SIZE];
	fwrite(zeros, sizeof(zeros), 1, out);
}
