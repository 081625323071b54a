/* Loads each library in turn, so that one takes the addresses of the one before. With -DPLUGIN=NAME it is a library. */
#include "probe.h"

#ifdef PLUGIN
FRAME void PLUGIN(void (*callback)(void))
{
	volatile char frame[FRAME_SIZE];
	frame[0] = 0;
	callback();
	ESCAPE(frame);
}
#else
#include <dlfcn.h>

FRAME void touch(char *pages)
{
	EACH_PAGE(page, pages)
	*(volatile char *)page = 1;
}

FRAME void inner(void)
{
	touch(fresh_pages());
	NO_TAIL_CALL;
}

/* The arguments are pairs of a library and its function. */
int main(int count, char **arguments)
{
	probe_start();
	for (int i = 1; i + 1 < count; i += 2) {
		void *library = dlopen(arguments[i], RTLD_NOW);
		((void (*)(void (*)(void)))dlsym(library, arguments[i + 1]))(inner);
		dlclose(library);
	}
	return 0;
}
#endif
