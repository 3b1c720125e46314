# CPack runs this on each package's files: it adds the notices of third-party code, and trims what is not needed.
cmake_minimum_required(VERSION 4.4)
set(prefix ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
set(notices ${prefix}/${CPACK_MINI_STANC_DOCS}/third-party)

function(query result)
  execute_process(COMMAND dpkg-query ${ARGN} OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# A file of each library that is compiled in, and of each that is carried. Vega's modules hold D3's.
set(patterns include/boost/version.hpp include/eigen3/Eigen/Core include/fmt/core.h include/CLI/App.hpp
             include/rapidjson/reader.h libasmjit.a libutf8proc.a include/oneapi/tbb.h
             include/cereal/cereal.hpp include/xxhash.h javascript/vega/vega-view.min.js doc/node-d3-*/copyright)
file(GLOB carried RELATIVE ${prefix}/${CPACK_MINI_STANC_CARRIED} ${prefix}/${CPACK_MINI_STANC_CARRIED}/*)
list(APPEND patterns ${carried})
list(TRANSFORM patterns PREPEND */)
query(owners --search ${patterns})
string(REGEX REPLACE "(:[a-z0-9]+)?: [^\n]*\n" ";" packages "${owners}")
list(REMOVE_DUPLICATES packages)

file(MAKE_DIRECTORY ${notices})
foreach(package ${packages})
  file(COPY_FILE /usr/share/doc/${package}/copyright ${notices}/${package}.txt)
  # These files cite the longer licences, and do not quote them.
  file(READ ${notices}/${package}.txt notice)
  string(REGEX MATCHALL "/usr/share/common-licenses/[-A-Za-z0-9.]*[A-Za-z0-9]" cited "${notice}")
  file(COPY ${cited} DESTINATION ${notices}/common-licenses FOLLOW_SYMLINK_CHAIN)
endforeach()
query(sources --show [[--showformat=${Package}: ${source:Package} ${source:Version}\n]] ${packages})
file(WRITE ${notices}/README
     "mini-stanc holds unchanged code from these Debian packages. Each has its notice here.\n"
     "Those of node-d3 stand for the parts of D3 that are inside Vega.\n"
     "`apt-get source NAME=VERSION` fetches the source package that follows the colon.\n\n${sources}")

# apt installs the same libraries, and keeps them up to date.
if(CPACK_GENERATOR STREQUAL "DEB")
  cmake_path(GET CPACK_MINI_STANC_CARRIED FILENAME name)
  file(GLOB_RECURSE links ${prefix}/${name})
  file(REMOVE_RECURSE ${links} ${prefix}/${CPACK_MINI_STANC_CARRIED})
endif()

# CPack itself strips only this build's targets.
list(TRANSFORM CPACK_MINI_STANC_V3_FILES PREPEND ${prefix}/)
foreach(file ${CPACK_MINI_STANC_V3_FILES})
  execute_process(COMMAND strip ${file} COMMAND_ERROR_IS_FATAL ANY)
endforeach()
