/* Files from debuginfod servers. The client library and all that it links take 20 ms to load, so it is opened only
 * when a server is to be asked. It reads $DEBUGINFOD_URLS and its other settings itself. */
#include "base/files_seen.h"
#include "base/lock.h"
#include "image/image_state.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <unistd.h>

#define LOADED(library, function) ((__typeof__(&(function)))dlsym(library, #function))

char *debuginfod_fetch(struct image_set *set, const struct build_id *id, bool wants_debug_file)
{
	if (!set->search.debuginfod_urls || !set->search.debuginfod_urls[0] || !id->size)
		return NULL;
	HOLD_LOCK(&set->server_lock);
	void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);
	if (!library) {
		notices_add(set->notices, NOTICE_WARNING, "DEBUGINFOD_URLS is set, but %s; install libdebuginfod1",
		            dlerror());
		return NULL;
	}
	debuginfod_client *client = LOADED(library, debuginfod_begin)();
	char *path = NULL;
	if (!client)
		return NULL;
	int descriptor =
		(wants_debug_file ? LOADED(library, debuginfod_find_debuginfo)
	                          : LOADED(library, debuginfod_find_executable))(client, id->bytes, id->size, &path);
	LOADED(library, debuginfod_end)(client);
	if (descriptor < 0) {
		files_seen_note_unrepeatable("a server that lacks a file");
		return NULL;
	}
	close(descriptor);
	return path;
}
