# Installation and packages. docs/install.md lists what goes where.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(MINI_STANC_V3_BUILD "" CACHE PATH "A finished x86-64-v3 build, to install together with this x86-64 one")

set(builds ${CMAKE_INSTALL_LIBDIR}/mini-stanc)
set(data ${CMAKE_INSTALL_DATADIR}/mini-stanc)

# Installs a relative link. Both paths are below the prefix.
function(install_link link target)
  cmake_path(GET link PARENT_PATH folder)
  file(RELATIVE_PATH relative /${folder} /${target})
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/links/${folder})
  file(CREATE_LINK ${relative} ${CMAKE_CURRENT_BINARY_DIR}/links/${link} SYMBOLIC)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/links/${link} DESTINATION ${folder})
endfunction()

get_target_property(soversion mini-stanc-library SOVERSION)
set(library libmini-stanc.so.${soversion})
install(TARGETS mini-stanc RUNTIME_DEPENDENCY_SET needed DESTINATION ${builds}/${MINI_STANC_ARCH})
if(TARGET mini-stanc-mpi)
  install(TARGETS mini-stanc-mpi DESTINATION ${builds}/${MINI_STANC_ARCH})
endif()
install(TARGETS mini-stanc-library EXPORT targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install_link(${builds}/${MINI_STANC_ARCH}/libmini-stanc.so ${CMAKE_INSTALL_LIBDIR}/${library})

set(libraries ${CMAKE_INSTALL_LIBDIR}/${carried})
install(RUNTIME_DEPENDENCY_SET needed DESTINATION ${libraries}
        PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|mvec|gcc_s|stdc\\+\\+)\\.so")
install_link(${builds}/${MINI_STANC_ARCH}/${carried} ${libraries})

if(MINI_STANC_V3_BUILD)
  load_cache(${MINI_STANC_V3_BUILD} READ_WITH_PREFIX other_ MINI_STANC_ARCH)
  if(NOT MINI_STANC_ARCH STREQUAL "x86-64" OR NOT other_MINI_STANC_ARCH STREQUAL "x86-64-v3")
    message(FATAL_ERROR "MINI_STANC_ARCH must be x86-64 in this build, and x86-64-v3 in MINI_STANC_V3_BUILD")
  endif()
  # The launcher chooses between the programs, and glibc's loader between the libraries.
  add_executable(launcher ${PROJECT_SOURCE_DIR}/runtime/platform/launcher.cpp)
  file(RELATIVE_PATH builds_from_bin /${CMAKE_INSTALL_BINDIR} /${builds})
  target_compile_definitions(launcher PRIVATE MINI_STANC_BUILDS="${builds_from_bin}")
  set_target_properties(launcher PROPERTIES OUTPUT_NAME mini-stanc)
  install(TARGETS launcher)
  set(v3_libraries ${CMAKE_INSTALL_LIBDIR}/glibc-hwcaps/x86-64-v3)
  install(PROGRAMS ${MINI_STANC_V3_BUILD}/mini-stanc DESTINATION ${builds}/x86-64-v3)
  install(FILES ${MINI_STANC_V3_BUILD}/${library} DESTINATION ${v3_libraries})
  install_link(${builds}/x86-64-v3/libmini-stanc.so ${v3_libraries}/${library})
  install_link(${builds}/x86-64-v3/${carried} ${libraries})
  install_link(${v3_libraries}/${carried} ${libraries})
  set(CPACK_MINI_STANC_V3_FILES ${builds}/x86-64-v3/mini-stanc ${v3_libraries}/${library})
else()
  install_link(${CMAKE_INSTALL_BINDIR}/mini-stanc ${builds}/${MINI_STANC_ARCH}/mini-stanc)
endif()

set(cmake_files ${CMAKE_INSTALL_LIBDIR}/cmake/mini-stanc)
install(DIRECTORY ../api/include/ TYPE INCLUDE)
install(EXPORT targets NAMESPACE mini-stanc:: FILE mini-stanc-config.cmake DESTINATION ${cmake_files})
write_basic_package_version_file(mini-stanc-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/mini-stanc-config-version.cmake DESTINATION ${cmake_files})

file(RELATIVE_PATH program /${data}/bridgestan /${CMAKE_INSTALL_BINDIR}/mini-stanc)
configure_file(../api/Makefile.in bridgestan.mk @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/bridgestan.mk DESTINATION ${data}/bridgestan RENAME Makefile)

# The program writes its own man page and completion.
install(CODE "
  foreach(command manual completion)
    execute_process(COMMAND \"$<TARGET_FILE:mini-stanc>\" \${command} COMMAND_ERROR_IS_FATAL ANY
                    OUTPUT_FILE \"${CMAKE_CURRENT_BINARY_DIR}/\${command}\")
  endforeach()")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/manual DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 RENAME mini-stanc.1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/completion
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME mini-stanc)

install(DIRECTORY ${PROJECT_SOURCE_DIR}/models DESTINATION ${data} REGEX "\\.so$" EXCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md TYPE DOC)

# A build for this processor alone is not fit to pass on.
if(NOT MINI_STANC_ARCH STREQUAL "native")
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PACKAGE_CONTACT "mini-stanc")
  set(CPACK_PACKAGE_DESCRIPTION "Fits Stan programs without a C++ compiler, from a command line or as a library.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS make)
  set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/before_packing.cmake)
  set(CPACK_MINI_STANC_CARRIED ${libraries})
  set(CPACK_MINI_STANC_DOCS ${CMAKE_INSTALL_DOCDIR})
  set(CPACK_VERBATIM_VARIABLES ON)
  set(CPACK_OUTPUT_CONFIG_FILE ${PROJECT_BINARY_DIR}/CPackConfig.cmake)
  include(CPack)
endif()
