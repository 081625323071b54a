/* An image's files, symbols and debug information, each found when it is first needed. */
#include "base/input_file.h"
#include "base/lock.h"
#include "elf/demangle.h"
#include "image/kallsyms.h"
#include "image/kernel.h"
#include "image/thread_locals.h"

struct label {
	const struct symbol *symbol;
	const char *text;
};

struct attached {
	const struct image_attachment *kind;
	struct once once;
	void *state;
};

struct image *image_new(struct image_set *set, enum image_kind kind, const struct recorded_mapping *first)
{
	struct image *image = memory_zeroed(1, sizeof(*image));
	pthread_mutex_init(&image->lock, NULL);
	image->set = set;
	image->kind = kind;
	image->first = *first;
	image->path = image->home = first->path;
	VEC_PUSH(&image->sightings, *first);
	image->live_core = -1;
	image->labels = TABLE_OF(struct label, symbol);
	return image;
}

void image_free(struct image *image)
{
	VEC_EACH (attached, &image->attached)
		if ((*attached)->state)
			(*attached)->kind->release((*attached)->state);
	VEC_FREE(&image->attached);
	VEC_FREE(&image->sightings);
	VEC_FREE(&image->jit_code);
	debuginfo_free(image->debuginfo);
	symbol_table_free(image->symbols);
	if (image->kallsyms != image->set->named_kallsyms)
		kallsyms_free(image->kallsyms);
	if (image->debug_file != image->binary)
		elf_file_close(image->debug_file);
	elf_file_close(image->binary);
	elf_file_close(image->symbol_file);
	elf_file_close(image->mini_debug_file);
	elf_file_close(image->btf_file);
	free(image->btf_text);
	free(image->btf_path);
	free((void *)image->live_code.bytes);
	close_descriptor(&image->live_core);
	error_free(image->binary_problem);
	error_free(image->debug_problem);
	error_free(image->unreadable_dwarf);
	table_free(&image->labels);
	arena_free(&image->arena);
	pthread_mutex_destroy(&image->lock);
	free(image);
}

enum image_kind image_kind(const struct image *image)
{
	return image->kind;
}

const char *image_path(const struct image *image)
{
	return image->path;
}

const char *image_name(const struct image *image)
{
	return image->name;
}

const char *image_recorded_path(const struct image *image, size_t index)
{
	if (index >= image->sightings.count)
		return NULL;
	return index ? image->sightings.items[index].path : image->path;
}

bool image_is_kernel(const struct image *image)
{
	return image->kind == IMAGE_KERNEL || image->kind == IMAGE_MODULE;
}

struct elf_file *image_binary(struct image *image)
{
	if (once_begin(&image->binary_once)) {
		image_find_binary(image);
		once_end(&image->binary_once);
	}
	return image->binary;
}

const struct error *image_binary_problem(struct image *image)
{
	image_binary(image);
	return image->binary_problem;
}

struct elf_file *image_debug_file(struct image *image)
{
	if (once_begin(&image->debug_file_once)) {
		image_find_debug_file(image);
		once_end(&image->debug_file_once);
	}
	return image->debug_file;
}

struct elf_file *image_headers(struct image *image)
{
	if (image_binary(image) || image->live_core >= 0)
		return image->binary;
	return image_debug_file(image);
}

const struct build_id *image_build_id(struct image *image)
{
	return image_binary(image) && image->binary->build_id.size ? &image->binary->build_id : &image->first.build_id;
}

const struct build_id *image_recorded_identity(const struct image *image)
{
	return recorded_identity(&image->first);
}

const struct build_id *image_recorded_build_id(const struct image *image)
{
	return &image->first.build_id;
}

enum arch image_arch(struct image *image)
{
	const struct elf_file *file = image_headers(image);
	return file ? file->arch : image->live_arch;
}

uint64_t shift_to_binary(const struct image *image, const struct elf_file *file)
{
	const struct elf_file *both[] = {image->binary, file};
	uint64_t starts[COUNT_OF(both)] = {0};
	for (size_t i = 0; image->kind == IMAGE_FILE && image->binary && i < COUNT_OF(both); i++)
		VEC_EACH (section, &both[i]->sections)
			if (!starts[i] && strcmp(section->name, ".text") == 0)
				starts[i] = section->address.value;
	return starts[0] && starts[1] ? starts[0] - starts[1] : 0;
}

static bool has_symbol_table(const struct elf_file *file)
{
	return file && elf_section_of_type(file, SHT_SYMTAB, NULL);
}

/* MiniDebugInfo: the function symbols that .dynsym lacks, as a compressed ELF file in a section. */
static struct elf_file *open_mini_debug_file(struct image *image)
{
	struct span packed = elf_section_bytes(image->binary, ".gnu_debugdata");
	if (!packed.size)
		return NULL;
	AUTO_FREE char *name = string_format("%s: section .gnu_debugdata", image->binary->path);
	notices_add_error(image->set->notices, NOTICE_WARNING,
	                  elf_file_from_bytes(name, packed, &image->mini_debug_file));
	return image->mini_debug_file;
}

/* A module keeps its own table, whose order gives its imports their addresses. Any other binary with a debug link
 * may have kept only a part of its symbols. */
static struct elf_file *fullest_symbols(struct image *image)
{
	struct elf_file *binary = image_binary(image);
	if (has_symbol_table(binary) && (binary->type == ET_REL || !elf_section_named(binary, ".gnu_debuglink")))
		return binary;
	if (image->live_core >= 0)
		return NULL;
	if (has_symbol_table(image_debug_file(image)))
		return image->debug_file;
	return image->symbol_file         ? image->symbol_file
	       : has_symbol_table(binary) ? binary
	                                  : open_mini_debug_file(image);
}

static void load_symbols(struct image *image, struct symbol_table *table)
{
	struct elf_file *fullest = fullest_symbols(image), *binary = image->binary;
	if (fullest && fullest != binary)
		symbol_table_add_file(table, fullest, shift_to_binary(image, fullest));
	if (binary) {
		symbol_table_add_file(table, binary, 0);
		symbol_table_add_stubs(table, binary);
	}
	if (image->kind == IMAGE_JIT)
		jit_add_symbols(image, table);
	else if (image_is_kernel(image) && !fullest)
		kernel_add_symbols(image, table);
	else if (image->kind == IMAGE_OTHER && image->first.is_kernel) /* A BPF program or a trampoline. */
		symbol_table_add(table, &(struct symbol_entry){{{{0}, {image->first.length}}, image->name, true}});
}

struct symbol_table *image_symbols(struct image *image)
{
	if (once_begin(&image->symbols_once)) {
		image->symbols = symbol_table_new();
		load_symbols(image, image->symbols);
		once_end(&image->symbols_once);
	}
	return image->symbols;
}

const struct symbol *image_function_symbol(struct image *image, link_addr address)
{
	return symbol_table_function_at(image_symbols(image), address);
}

const struct symbol *image_data_symbol(struct image *image, link_addr address)
{
	return symbol_table_data_at(image_symbols(image), address);
}

const struct symbol *image_symbol_named(struct image *image, const char *name)
{
	return symbol_table_named(image_symbols(image), name);
}

struct symbol_list image_function_symbols(struct image *image)
{
	return symbol_table_functions(image_symbols(image));
}

const char *image_symbol_label(struct image *image, const struct symbol *symbol)
{
	if (symbol->name[0] != '_')
		return symbol->name;
	HOLD_LOCK(&image->lock);
	struct label *label = table_add(&image->labels, &symbol, NULL);
	if (!label->text) {
		AUTO_FREE char *demangled = demangle(symbol->name);
		label->text = demangled ? arena_string(&image->arena, demangled) : symbol->name;
	}
	return label->text;
}

static const struct symbol *host_function_at(void *image, link_addr address)
{
	return image_function_symbol(image, address);
}

static const struct symbol *host_data_at(void *image, link_addr address)
{
	return image_data_symbol(image, address);
}

static const struct symbol *host_thread_local_at(void *image, uint64_t offset)
{
	return image_thread_symbol(image, offset);
}

static const struct symbol *host_symbol_named(void *image, const char *name)
{
	return image_symbol_named(image, name);
}

static struct link_range host_per_cpu_area(void *context)
{
	struct image *image = context;
	const struct elf_file *file = image_headers(image);
	const struct elf_section *section = file ? elf_section_named(file, ".data..percpu") : NULL;
	if (section)
		return (struct link_range){section->address, {section->address.value + section->size}};
	return image->kind == IMAGE_KERNEL ? kernel_regions(image)->per_cpu : (struct link_range){0};
}

static struct debuginfo *open_btf(struct image *image, const struct debuginfo_host *host)
{
	struct span btf = image_btf(image);
	struct span base = btf.size && image->kind == IMAGE_MODULE ? module_base_btf(image) : (struct span){0};
	if (!btf.size || (image->kind == IMAGE_MODULE && !base.size))
		return NULL;
	return debuginfo_from_btf(image->btf_path, btf, base, host);
}

static struct debuginfo *open_debuginfo(struct image *image)
{
	const struct image_set *set = image->set;
	struct debuginfo_host host = {image,
	                              set->notices,
	                              set->search.threads,
	                              set->search.wants_types,
	                              image_arch(image),
	                              image_companion_path,
	                              host_function_at,
	                              host_data_at,
	                              host_symbol_named,
	                              host_per_cpu_area,
	                              image_record_elsewhere,
	                              .thread_local_at = host_thread_local_at,
	                              .cache = set->search.cache};
	struct debuginfo *debuginfo = set->search.btf && image_is_kernel(image) ? open_btf(image, &host) : NULL;
	/* A debug file's addresses are not those of the code in /proc/kcore. */
	if (!debuginfo && image->live_core < 0 && image_debug_file(image)) {
		host.address_shift = shift_to_binary(image, image->debug_file);
		image->unreadable_dwarf = debuginfo_from_dwarf(image->debug_file, &host, &debuginfo);
		if (image->unreadable_dwarf)
			notices_add(set->notices, NOTICE_WARNING, "%s", image->unreadable_dwarf->message);
	}
	return debuginfo ? debuginfo : open_btf(image, &host);
}

struct debuginfo *image_debuginfo(struct image *image)
{
	if (once_begin(&image->debuginfo_once)) {
		image->debuginfo = open_debuginfo(image);
		once_end(&image->debuginfo_once);
	}
	return image->debuginfo;
}

const struct error *image_debug_problem(struct image *image)
{
	if (image_debuginfo(image))
		return NULL;
	image_debug_file(image);
	return image->unreadable_dwarf ? image->unreadable_dwarf : image->debug_problem;
}

static struct attached *attachment_of(struct image *image, const struct image_attachment *kind)
{
	HOLD_LOCK(&image->lock);
	VEC_EACH (attached, &image->attached)
		if ((*attached)->kind == kind)
			return *attached;
	struct attached *attached = ARENA_NEW(&image->arena, struct attached, 1);
	attached->kind = kind;
	VEC_PUSH(&image->attached, attached);
	return attached;
}

void *image_attached(struct image *image, const struct image_attachment *kind)
{
	struct attached *attached = attachment_of(image, kind);
	if (once_begin(&attached->once)) {
		attached->state = kind->make(image);
		once_end(&attached->once);
	}
	return attached->state;
}
