#include "espalier/io/npy.hpp"

#include "io/npy_array.hpp"

namespace espalier {
namespace detail {
namespace {

template <class T>
Tensor converted(const NpyHeader& header, std::string_view bytes, DType dtype, Device device) {
  std::vector<T> values(header.shape.numel());
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = header.encoding->read<T>(&bytes[i * header.encoding->size]);
  }
  return Tensor::from_bytes(values.data(), header.shape, dtype, device);
}

}  // namespace

Tensor npy_tensor(const InputFile& file, const NpyHeader& header, std::string whole,
                  Device device) {
  const DType dtype = npy_dtype(file, header);
  std::string bytes = npy_elements(file, header, std::move(whole));

  const std::size_t size = header.encoding->size;
  if (size != size_of(dtype)) {
    if (dtype == float32) return converted<float>(header, bytes, dtype, device);
    if (dtype == int32) return converted<std::int32_t>(header, bytes, dtype, device);
    return converted<std::int64_t>(header, bytes, dtype, device);
  }
  if (header.encoding->big_endian) {
    for (std::size_t at = 0; at < bytes.size(); at += size) {
      std::reverse(&bytes[at], &bytes[at] + size);
    }
  }
  return Tensor::from_bytes(bytes.data(), header.shape, dtype, device);
}

std::string npy_start(std::string_view code, const Shape& shape) {
  std::string dictionary = str("{'descr': '", code, "', 'fortran_order': False, 'shape': (",
                               join(shape), shape.rank() == 1 ? ",), }" : "), }");
  // Write version 1.0, padded so that the elements start on a multiple of 64 bytes.
  const std::string start = str(kNpyMagic, '\1', '\0');
  dictionary.append(-(start.size() + sizeof(std::uint16_t) + dictionary.size() + 1) % 64, ' ');
  dictionary += '\n';
  return str(start, char(dictionary.size() % 256), char(dictionary.size() / 256), dictionary);
}

std::string npy_start(const OutputFile& file, const Tensor& tensor) {
  const std::string code = npy_code(tensor.dtype());
  if (code.empty()) {
    file.refuse("cannot hold ", tensor.dtype(),
                ", which NumPy lacks; save the tensor's float32(), which is exact, or use "
                "save_safetensors");
  }
  return npy_start(code, tensor.shape());
}

}  // namespace detail

Tensor load_npy(const std::string& path, Device device) {
  detail::InputFile file("load_npy", path);
  const detail::NpyHeader header = read_npy_header(file, file.peek(detail::kMaxNpyStartBytes));
  npy_dtype(file, header);  // Refuse a wrong dtype before reading the rest.
  return npy_tensor(file, header, file.read_rest(), device);
}

void save_npy(const std::string& path, const Tensor& tensor) {
  detail::OutputFile file("save_npy", path);
  file.write(npy_start(file, tensor));
  file.write(tensor);
  file.publish();
}

}  // namespace espalier
