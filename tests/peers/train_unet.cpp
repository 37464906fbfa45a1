// train_unet START DATA: trains the example's MinkUNet on each batch in turn, and prints the
// losses.
#include <cstdio>
#include <espalier/optim.hpp>

#include "../../examples/segment/minkunet.hpp"

int main(int count, char** words) {
  if (count != 3) return 2;
  const es::Device device = es::default_device();
  const es::Safetensors data = es::load_safetensors(words[2], device);
  segment::MinkUNet model(3, 16, 3);
  model.to(device).load(words[1]);
  es::optim::AdamW optimizer(model.parameters(), {.lr = 2e-3f, .weight_decay = 0.1f});
  es::optim::LRScheduler scheduler(optimizer, es::optim::cosine_annealing_lr(60));

  for (int step = 0; data.tensors.contains("feats." + std::to_string(step)); ++step) {
    const auto part = [&](const char* name) { return data.at(name + std::to_string(step)); };
    const es::Tensor loss =
        es::cross_entropy(model(es::SparseTensor(part("feats."), part("coords."))), part("labels."),
                          {.weight = data.at("class_weights")});
    optimizer.zero_grad();
    loss.backward();
    es::optim::clip_grad_norm_(model.parameters(), 1);
    optimizer.step();
    scheduler.step();
    std::printf("%.9g\n", loss.item());
  }
}
