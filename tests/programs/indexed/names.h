/* The program is C and C++. Its first unit uses what only the others define. */
#ifdef __cplusplus
#define BEGIN_NAMES                                                                                                    \
	namespace store                                                                                                \
	{
#define END_NAMES }
#define UNMANGLED extern "C"
#else
#define BEGIN_NAMES
#define END_NAMES
#define UNMANGLED
#endif
#define SECOND_WORD(pointer) (((volatile long *)(pointer))[1])
