struct keeping {
	long first, held;
};
__attribute__((used)) static struct keeping kept;
