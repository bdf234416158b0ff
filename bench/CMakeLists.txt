add_library(plait_bridge MODULE EXCLUDE_FROM_ALL bridge.cpp)
target_link_libraries(plait_bridge PRIVATE plait_core)
