// A build graph with several containers of one type, keyed by long strings, so that libc and libstdc++ do much of the
// work and only the owner tells the containers apart.
#include "trace.h"

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

struct File {
	std::string path;
	long modified = 0;
	std::vector<File *> inputs;
};

using FileTable = std::unordered_map<std::string_view, File *>;
using FileNode = std::__detail::_Hash_node<FileTable::value_type, true>;
using VariableNode = std::_Rb_tree_node<std::pair<const std::string, std::string>>;

struct Graph {
	FileTable sources, outputs;
	std::map<std::string, std::string> variables, defaults;
	std::vector<long> started, finished;
	std::string command;
};

static void track_text(const std::string &text, const char *owner)
{
	TRACK_DATA(text.data(), text.capacity() + 1, owner);
}

static File *add_file(FileTable &table, const std::string &path, const char *owner, const char *file_owner,
                      const char *path_owner)
{
	File *file = new File{path, static_cast<long>(table.size() * 37 % 11), {}};
	TRACK_OWNED(File, file, 1, file_owner);
	track_text(file->path, path_owner);
	TRACK_OWNED(FileNode, table.emplace(file->path, file).first._M_cur, 1, owner);
	return file;
}

static void add_variables(std::map<std::string, std::string> &table, int step, const char *owner)
{
	for (int i = 0; i < 24; i += step) {
		auto added = table.emplace("flags_of_the_rule_" + std::to_string(i), "-O2 -g -Wall -Iinclude").first;
		TRACK_OWNED(VariableNode, added._M_node, 1, owner);
		track_text(added->first, owner);
		track_text(added->second, owner);
	}
}

static __attribute__((noinline)) void expand(Graph &graph, const File &output, size_t rule)
{
	std::string name = "flags_of_the_rule_" + std::to_string(rule);
	auto found = graph.variables.find(name);
	graph.command = found != graph.variables.end() ? found->second : graph.defaults.at(name);
	for (const File *input : output.inputs)
		if (graph.sources.at(input->path)->modified >= output.modified)
			graph.command += input->path;
}

static __attribute__((noinline)) long build(Graph &graph)
{
	size_t index = 0;
	for (const auto &[path, output] : graph.outputs) {
		expand(graph, *output, index);
		graph.started[index] = graph.finished[index * 7 % graph.finished.size()];
		graph.finished[index] = graph.started[index] + static_cast<long>(graph.command.rfind('-'));
		index += graph.outputs.count(path);
	}
	long total = 0;
	for (const auto &[name, value] : graph.defaults)
		total += static_cast<long>(value.find('W') + name.size());
	return total;
}

int main()
{
	auto graph = std::make_unique<Graph>();
	std::vector<File *> sources(32);
	for (size_t i = 0; i < sources.size(); i++)
		sources[i] = add_file(graph->sources, "source/library/file_" + std::to_string(i), "Graph.sources",
		                      "Graph.sources File.inputs in Graph.outputs",
		                      "File.path Graph.sources in File.inputs Graph.outputs");
	for (size_t i = 0; i < 24; i++) {
		File *output = add_file(graph->outputs, "build/objects/file_" + std::to_string(i), "Graph.outputs",
		                        "Graph.outputs", "File.path Graph.outputs");
		output->inputs = {sources[i], sources[i + 3], sources[i + 8]};
		TRACK_DATA(output->inputs.data(), 3 * sizeof(File *), "File.inputs in Graph.outputs");
	}
	add_variables(graph->variables, 2, "Graph.variables");
	add_variables(graph->defaults, 1, "Graph.defaults");
	graph->started = graph->finished = std::vector<long>(24);
	graph->command.reserve(256);
	TRACK(Graph, graph.get(), 1);
	TRACK_DATA(graph->started.data(), 24 * sizeof(long), "Graph.started");
	TRACK_DATA(graph->finished.data(), 24 * sizeof(long), "Graph.finished");
	track_text(graph->command, "Graph.command");
	long total = 0;
	while (trace_round())
		total += build(*graph);
	return total == 0;
}
