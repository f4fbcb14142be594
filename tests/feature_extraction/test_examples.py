from examples import chinese_reviews


def test_chinese_reviews_need_no_segmenter(data_folder):
    assert chinese_reviews.main(data_folder / "waimai_10k.csv") >= 0.898 - 0.003
