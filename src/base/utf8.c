#include "base/utf8.h"

struct character character_at(const char *text)
{
	static const uint32_t least_code[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
	const uint8_t *bytes = (const uint8_t *)text;
	struct character single = {bytes[0], 1, bytes[0] < 0x80};
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return single;
	uint8_t size = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	uint32_t code = bytes[0] & (0x7f >> size);
	for (unsigned i = 1; i < size; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return single;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
	return code < least_code[size] || code > 0x10ffff || is_surrogate ? single
	                                                                  : (struct character){code, size, true};
}

bool character_is_control(uint32_t code)
{
	bool is_separator_or_bidi = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || is_separator_or_bidi;
}
