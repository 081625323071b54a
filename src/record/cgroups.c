#include "record/cgroups.h"

#include "base/input_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/vfs.h>
#include <unistd.h>

/* The perf_event controller belongs to the unified hierarchy unless one of version 1 has it. */
static char *find_root(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char *root = NULL;
	for (struct mntent *mount; mounts && (mount = getmntent(mounts));) {
		bool is_own = strcmp(mount->mnt_type, "cgroup") == 0 && hasmntopt(mount, "perf_event");
		if (is_own || (!root && strcmp(mount->mnt_type, "cgroup2") == 0)) {
			free(root);
			root = string_copy(mount->mnt_dir);
		}
	}
	if (mounts)
		endmntent(mounts);
	return root;
}

static bool is_in_cgroup_file_system(const char *path)
{
	struct statfs system;
	return path[0] == '/' && statfs(path, &system) == 0 &&
	       (system.f_type == CGROUP2_SUPER_MAGIC || system.f_type == CGROUP_SUPER_MAGIC);
}

static bool lies_in(const char *path, const char *folder)
{
	size_t size = strlen(folder);
	return strncmp(path, folder, size) == 0 && (!path[size] || path[size] == '/');
}

static struct error *resolve(const char *root, const char *name, char **resolved)
{
	AUTO_FREE char *path = is_in_cgroup_file_system(name) ? string_copy(name) : string_format("%s/%s/", root, name);
	*resolved = realpath(path, NULL);
	if (*resolved && lies_in(*resolved, root))
		return NULL;
	free(*resolved);
	return error_cure(error_new("there is no cgroup '%s' in %s", name, root),
	                  "name it as /proc/PID/cgroup does, such as system.slice/app.service");
}

static void add_unless_covered(struct cgroups *cgroups, char *path)
{
	size_t kept = 0;
	VEC_EACH (known, &cgroups->paths) {
		if (lies_in(path, *known)) {
			free(path);
			return;
		}
	}
	VEC_EACH (known, &cgroups->paths)
		if (lies_in(*known, path))
			free(*known);
		else
			cgroups->paths.items[kept++] = *known;
	cgroups->paths.count = kept;
	VEC_PUSH(&cgroups->paths, path);
}

struct error *cgroups_open(const char *const *names, size_t count, struct cgroups *cgroups)
{
	AUTO_FREE char *root = count ? find_root() : NULL;
	if (count && !root)
		return error_cure(error_new("-G needs the cgroup file system, and none is mounted"),
		                  "run 'mount -t cgroup2 none /sys/fs/cgroup', or name processes with -p");
	for (size_t i = 0; i < count; i++) {
		char *path;
		TRY(resolve(root, names[i], &path));
		add_unless_covered(cgroups, path);
	}
	VEC_EACH (path, &cgroups->paths) {
		int descriptor = open(*path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (descriptor < 0)
			return error_system(errno, "cannot open the cgroup %s", *path);
		VEC_PUSH(&cgroups->descriptors, descriptor);
	}
	return NULL;
}

void cgroups_close(struct cgroups *cgroups)
{
	VEC_EACH (path, &cgroups->paths)
		free(*path);
	VEC_EACH (descriptor, &cgroups->descriptors)
		close(*descriptor);
	VEC_FREE(&cgroups->paths);
	VEC_FREE(&cgroups->descriptors);
}

static void list_processes(const char *path, pid_list *processes)
{
	AUTO_FREE char *listing = system_file_text("%s/cgroup.procs", path);
	/* One in another namespace of process ids is listed as 0. */
	for (char *rest = listing, *line; (line = strsep(&rest, "\n"));)
		if (strtol(line, NULL, 10) > 0)
			VEC_PUSH(processes, (pid_t)strtol(line, NULL, 10));
	DIR *folder = opendir(path);
	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		AUTO_FREE char *inner = string_format("%s/%s", path, entry->d_name);
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			list_processes(inner, processes);
	}
	if (folder)
		closedir(folder);
}

void cgroups_list_processes(const struct cgroups *cgroups, pid_list *processes)
{
	VEC_EACH (path, &cgroups->paths)
		list_processes(*path, processes);
}

const char *cgroups_find_removed(const struct cgroups *cgroups)
{
	for (size_t i = 0; i < cgroups->descriptors.count; i++)
		if (faccessat(cgroups->descriptors.items[i], "cgroup.procs", F_OK, 0) != 0)
			return cgroups->paths.items[i];
	return NULL;
}
