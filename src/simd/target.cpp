#include "simd/target.h"
