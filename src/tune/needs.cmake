# XGBoost is loaded when a search first needs it, so only its header is needed here.
find_package(SQLite3 REQUIRED)
target_link_libraries(plait_core PRIVATE SQLite::SQLite3)
