#include <fmt/format.h>
#include <fmt/ranges.h>

#include "rom/field_file.hpp"

namespace hsde {
namespace {

constexpr Index max_components = 4;

constexpr std::string_view document = R"(<?xml version="1.0"?>
<Xdmf Version="2.0">
<Domain>
<Grid Name="fields" GridType="Collection" CollectionType="Temporal">
{}</Grid>
</Domain>
</Xdmf>
)";

constexpr std::string_view grid = R"(<Grid GridType="Uniform">
  <Time Value="{}"/>
  <Topology TopologyType="3DCoRectMesh" Dimensions="{}"/>
  <Geometry GeometryType="ORIGIN_DXDYDZ">
    <DataItem Format="XML" Dimensions="3">0 0 0</DataItem>
    <DataItem Format="XML" Dimensions="3">1 1 1</DataItem>
  </Geometry>
{}</Grid>
)";

constexpr std::string_view attribute = R"(  <Attribute Name="{}" Center="Node">
    <DataItem ItemType="HyperSlab" Dimensions="{}">
      <DataItem Format="XML" Dimensions="3 {}">{} {} {}</DataItem>
      <DataItem Format="HDF" NumberType="Float" Precision="8" Dimensions="{}">{}:/{}</DataItem>
    </DataItem>
  </Attribute>
)";

std::string spaced(const Shape& numbers) {
  return fmt::format("{}", fmt::join(numbers, " "));
}

}  // namespace

std::optional<std::string> describe_fields(std::string_view file, std::span<const double> times,
                                           const Shape& field) {
  Shape whole = field;
  whole.insert(whole.begin(), std::ssize(times));
  std::size_t component_axis = 0;  // of `whole`; 0 if there is none
  if (field.size() > 1 && field.back() <= max_components) component_axis = field.size();
  if (field.size() > 1 && field.front() <= max_components) component_axis = 1;
  Shape count = whole;
  count[0] = count[component_axis] = 1;

  Shape space;
  for (std::size_t axis = 1; axis < whole.size(); ++axis) {
    if (axis != component_axis) space.push_back(whole[axis]);
  }
  if (space.size() > 3) return {};
  space.insert(space.begin(), 3 - space.size(), 1);

  std::string grids;
  for (Index t = 0; t < whole[0]; ++t) {
    std::string attributes;
    for (const std::string name : {"mean", "sd"}) {
      for (Index c = 0; c < (component_axis > 0 ? whole[component_axis] : 1); ++c) {
        Shape start(whole.size());
        start[component_axis] = c;
        start[0] = t;
        attributes +=
            fmt::format(attribute, component_axis > 0 ? fmt::format("{}_{}", name, c + 1) : name,
                        spaced(space), whole.size(), spaced(start), spaced(Shape(whole.size(), 1)),
                        spaced(count), spaced(whole), file, name);
      }
    }
    grids += fmt::format(grid, times[t], spaced(space), attributes);
  }
  return fmt::format(document, grids);
}

}  // namespace hsde
