// 4,000 piles of 8 boxes that never come to rest, for as many steps as the argument says.
#include <box2d/box2d.h>
#include <cstdio>
#include <cstdlib>

int main(int count, char **words)
{
	const int piles = 4000, height = 8;
	const float spacing = 2;
	b2World world(b2Vec2(0, -10));
	world.SetAllowSleeping(false);
	b2PolygonShape box;
	box.SetAsBox(0.5F, 0.5F);
	for (int pile = 0; pile < piles; pile++) {
		for (int level = 0; level <= height; level++) {
			b2BodyDef body;
			body.type = level ? b2_dynamicBody : b2_staticBody;
			body.position.Set(spacing * static_cast<float>(pile), static_cast<float>(level));
			world.CreateBody(&body)->CreateFixture(&box, 1);
		}
	}
	for (long steps = count > 1 ? std::strtol(words[1], nullptr, 10) : 1; steps > 0; steps--)
		world.Step(1.0F / 60, 8, 3);
	double heights = 0;
	for (const b2Body *body = world.GetBodyList(); body; body = body->GetNext())
		heights += body->GetPosition().y;
	std::printf("%.3f\n", heights);
}
