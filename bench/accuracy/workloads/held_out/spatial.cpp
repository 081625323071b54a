// Debian's nanoflann and ordered-map: finds the depots near each parcel, and keeps a tally for each in an ordered
// table.
#include "trace.h"

#include <memory>
#include <vector>

#include <nanoflann.hpp>
#include <tsl/ordered_map.h>

struct Place {
	double east, north;
	int capacity;
};

struct Depots {
	std::vector<Place> places;

	size_t kdtree_get_point_count() const
	{
		return places.size();
	}
	double kdtree_get_pt(size_t index, size_t axis) const
	{
		return axis ? places[index].north : places[index].east;
	}
	template <class Box> bool kdtree_get_bbox(Box & /* box */) const
	{
		return false;
	}
};

struct Tally {
	long parcels = 0;
	double distance = 0;
};

using Tree = nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<double, Depots>, Depots, 2, uint32_t>;
using TreeNode = Tree::Node;
using TallyEntry = std::pair<uint32_t, Tally>;

struct Router {
	Depots depots;
	std::unique_ptr<Tree> tree;
	std::vector<Place> parcels;
	tsl::ordered_map<uint32_t, Tally> tallies;
};

static void track_nodes(const TreeNode *node)
{
	if (!node)
		return;
	TRACK_OWNED(TreeNode, node, 1, "Router.tree");
	track_nodes(node->child1);
	track_nodes(node->child2);
}

static void route(Router &router, const Place &parcel)
{
	const double at[] = {parcel.east, parcel.north};
	uint32_t nearest[3];
	double distances[3];
	size_t count = router.tree->knnSearch(at, 3, nearest, distances);
	for (size_t i = 0; i < count; i++) {
		Tally &tally = router.tallies[nearest[i]];
		tally.parcels += router.depots.places[nearest[i]].capacity >= parcel.capacity;
		tally.distance += distances[i];
	}
}

int main() // NOLINT(bugprone-exception-escape)
{
	auto router = std::make_unique<Router>();
	for (int i = 0; i < 200; i++) {
		router->depots.places.push_back({i * 37 % 101 * 1.0, i * 59 % 103 * 1.0, i % 7});
		router->parcels.push_back({i * 17 % 97 + 0.5, i * 29 % 89 + 0.25, i % 5});
		router->tallies[i] = {};
	}
	router->tree = std::make_unique<Tree>(2, router->depots, nanoflann::KDTreeSingleIndexAdaptorParams(4));
	TRACK(Router, router.get(), 1);
	TRACK_OWNED(Tree, router->tree.get(), 1, "Router.tree");
	TRACK_DATA(router->tree->vAcc.data(), router->tree->vAcc.size() * sizeof(uint32_t), "Router.tree");
	track_nodes(router->tree->root_node);
	TRACK_OWNED(Place, router->depots.places.data(), router->depots.places.size(),
	            "Depots.places in Router.depots");
	TRACK_OWNED(Place, router->parcels.data(), router->parcels.size(), "Router.parcels");
	for (const TallyEntry &entry : router->tallies)
		TRACK_OWNED(TallyEntry, &entry, 1, "Router.tallies");
	double sum = 0;
	for (size_t round = 0; trace_round(); round++) {
		route(*router, router->parcels[round % router->parcels.size()]);
		if (round % 64 == 0)
			for (const TallyEntry &entry : router->tallies)
				sum += entry.second.distance;
	}
	return sum == 0;
}
