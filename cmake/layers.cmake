# wattle_layer(NAME [USES layer...] [LIBRARIES library...]) builds src/NAME as one target.
# A layer sees only its own headers and those of the layers it uses, so an include that points the
# wrong way does not compile. LIBRARIES stay private to the layer.
function(wattle_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;LIBRARIES")
  set(folder ${PROJECT_SOURCE_DIR}/src/${name})
  set(include_root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${folder} ${include_root}/${name} SYMBOLIC)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  list(TRANSFORM layer_USES PREPEND wattle::)
  add_library(wattle_${name} STATIC ${sources})
  add_library(wattle::${name} ALIAS wattle_${name})
  target_include_directories(wattle_${name} PUBLIC ${include_root})
  target_link_libraries(wattle_${name} PUBLIC ${layer_USES} PRIVATE ${layer_LIBRARIES})
endfunction()
