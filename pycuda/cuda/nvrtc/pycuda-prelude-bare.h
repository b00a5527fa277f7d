// What comes before every source. Alone, it serves one that conflicts with the other preludes.
#pragma once
