import numpy as np
import pytest
import torch
from sklearn.base import clone
from skorch import NeuralNet, NeuralNetClassifier

from sknlp import NERTagger, SentimentClassifier, WindowFeaturizer, WordVectors
from sknlp.nn import forward
from sknlp.nn.data import collate
from sknlp.nn.designs import PooledDesign, TaggerDesign
from sknlp.nn.layers import FeatureTable, Pool, SumRows
from sknlp.nn.losses import TaggerLoss
from sknlp.nn.modules import FeedForward, PooledModule, TaggerModule
from sknlp.numeric.rows import dropout_mask

rng = np.random.default_rng(0)


def gradient_of(output, leaf):
    return torch.autograd.grad(output, leaf, torch.linspace(-1, 2, output.numel()).view(output.shape))[0]


def test_sum_rows_matches_torch():
    table, ids = (
        torch.tensor(rng.normal(size=(9, 5)), dtype=torch.float32, requires_grad=True),
        rng.integers(9, size=(20, 3)),
    )
    ours = SumRows.apply(table, ids, None)
    plain = torch.nn.functional.embedding_bag(torch.from_numpy(ids), table, mode="sum", padding_idx=0)
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(gradient_of(ours, table), gradient_of(plain, table))


def test_pooling_matches_torch():
    hidden = torch.tensor(rng.normal(size=(7, 4)), dtype=torch.float32, requires_grad=True)
    ours = Pool.apply(hidden, np.array([0, 3, 3, 7]))
    rows = [torch.stack([part.amax(0), part.mean(0)]) for part in (hidden[:3], hidden[3:])]
    plain = torch.stack([rows[0], torch.zeros(2, 4), rows[1]])
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(gradient_of(ours, hidden), gradient_of(plain, hidden))


def test_sparse_update_touches_only_the_rows_used():
    table = FeatureTable(6, 4, 0.0, 1.0, rng)
    table.sparse = True
    table(np.array([[2, 0], [2, 5]])).sum().backward()
    table.step(0.5)
    assert table.weight.grad is None
    np.testing.assert_allclose(table.weight.detach()[:, 0], [0, 0, -0.5, 0, 0, -0.5])


def test_dropout_rate_and_mean():
    mask = dropout_mask(100_000, 0.3, 1)
    assert np.mean(mask == 0) == pytest.approx(0.3, abs=0.01)
    assert mask.mean() == pytest.approx(1, abs=0.01)


def forward_pass(head, batch, pools):
    network = forward.WindowNetwork((PooledDesign if pools else TaggerDesign)(**head.architecture_), head.weights_)
    return network.scores(batch, network.embed_words(batch), 0, len(batch))[:, : network.n_outputs]


@pytest.mark.parametrize("options", [{}, {"net__hidden_sizes": (12, 7), "net__activation": "tanh"}])
@pytest.mark.parametrize("vectors", [None, WordVectors(["the", "好", "food", "很"], rng.normal(size=(4, 5)))])
def test_prediction_matches_the_torch_module(task, options, vectors):
    pipeline, X, y = task
    features = pipeline.set_params(features__vectors=vectors, **options).fit(X, y)[0].transform(X)
    head = pipeline[-1]
    if isinstance(head, SentimentClassifier):
        ours = head.decision_function(features)[:, None]
    else:
        ours = forward_pass(head, features, pools=not isinstance(head, NERTagger))
    for net in head.net_, head.to_skorch():
        outputs = [output[0] if isinstance(output, tuple) else output for output in net.forward_iter(features)]
        np.testing.assert_allclose(ours, torch.cat(outputs), atol=1e-4)


@pytest.mark.parametrize("features", [(), ("sentence",), ("bigrams",), ("bigrams", "sentence")])
@pytest.mark.parametrize("window_size", [1, 7])
def test_each_way_through_the_encoder_matches_the_torch_module(tagged, features, window_size):
    X, y = tagged[0][:40], tagged[1][:40]
    featurizer = WindowFeaturizer(window_size, features=features)
    tagger = NERTagger(max_epochs=2, embedding_size=9, random_state=0).fit(featurizer.fit_transform(X), y)
    sentences = [[], *X, [], ["alone"], X[0] * 30, []]
    batch = featurizer.transform(sentences)
    scores = forward_pass(tagger, batch, pools=False)
    np.testing.assert_allclose(scores, torch.cat([output[0] for output in tagger.net_.forward_iter(batch)]), atol=1e-4)
    alone = [forward_pass(tagger, featurizer.transform([tokens]), pools=False) for tokens in sentences]
    np.testing.assert_array_equal(scores, np.vstack(alone))


@pytest.mark.parametrize("crf", [True, False])
@pytest.mark.parametrize("label", [-100, 2, 10**9])
def test_the_tagger_loss_refuses_labels_out_of_range(crf, label):
    output = torch.zeros(2, 2), torch.zeros(3, 3), torch.tensor([0, 2])
    with pytest.raises(ValueError, match=f"Token 1 has the label {label}"):
        TaggerLoss(crf)(output, torch.tensor([0, label]))


def test_modules_train_in_a_plain_skorch_net(reviews, tagged):
    common = {"optimizer": torch.optim.Adam, "lr": 0.01, "max_epochs": 6, "train_split": None, "verbose": 0}
    loaders = {"iterator_train__collate_fn": collate, "iterator_valid__collate_fn": collate}
    featurizer, labels = WindowFeaturizer(), np.unique(reviews[1], return_inverse=True)[1]

    X = featurizer.fit_transform(reviews[0])
    net = NeuralNetClassifier(
        PooledModule(featurizer.layout_, 2), criterion=torch.nn.CrossEntropyLoss, **common, **loaders
    )
    assert np.mean(net.fit(X, labels).predict(X) == labels) > 0.9

    X = clone(featurizer).fit_transform(tagged[0])
    states = np.array([np.array([tag != "O" for tag in tags], np.int64) for tags in tagged[1]], object)
    net = NeuralNet(TaggerModule(X.layout, np.ones((3, 3), bool)), TaggerLoss, **common, **loaders)
    net.fit(Pairs(X, states))
    assert net.history[-1, "train_loss"] < net.history[0, "train_loss"] / 2

    X = np.eye(2, dtype=np.float32)[labels]
    net = NeuralNetClassifier(FeedForward(2, 2), criterion=torch.nn.CrossEntropyLoss, **common)
    assert (net.fit(X, labels).predict(X) == labels).all()


class Pairs(torch.utils.data.Dataset):
    def __init__(self, X, y):
        self.pairs = list(zip(X, y, strict=True))

    def __len__(self):
        return len(self.pairs)

    def __getitem__(self, index):
        return self.pairs[index]
