/* The live side of a profile: recordings, images and the analysis. It is still one struct with the profile. */
#pragma once
#include "profile/profile.h"

#define ingest profile
#define live_site site
#define ingest_site_of profile_site_of
