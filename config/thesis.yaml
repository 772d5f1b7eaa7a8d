# The thesis's system with its Table 2. Add `deaot_checkpoint` to run the tracker; see docs/tracking.md.
accelerate: false

segmenter: sam
sam_model: facebook/sam-vit-huge
tracker: deaot
deaot_variant: r50-l
gaze_patience: 0.0
ground_refresh: 0.0
min_area: 8000
max_obj_num: 255
min_new_obj_iou: 0.8
points_per_side: 32
points_per_batch: 64
pred_iou_thresh: 0.8
stability_score_thresh: 0.9
crop_n_layers: 1
min_mask_region_area: 8000

crop_size: 280
column: multilayer
loss: bce
score: max_logit
max_views: 1000
